import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { SpanKind } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  type ReadableSpan,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { A2aModule } from 'nest-a2a';
import { testClient } from 'nest-a2a/testing';
import { crmAgent, CrmModule } from '../../src/crm/crm.agent.js';
import { qualifyProspects } from '../../src/crm/crm.contracts.js';
import { salesAgent, SalesModule } from '../../src/sales/sales.agent.js';

it("one trace spans the CRM agent, the client call and the sales agent's run, and holds no payload", async () => {
  const exporter = new InMemorySpanExporter();
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  provider.register();
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [salesAgent, crmAgent] }), SalesModule, CrmModule],
  }).compile();
  const app = module.createNestApplication(new FastifyAdapter());
  // Listening outside any span leaves the request's headers as the only way for a trace to get in.
  await app.listen(0, '127.0.0.1');
  await testClient(app, { agentId: 'crm-agent' }).call(qualifyProspects, { industry: 'retail' });
  await app.close();
  await provider.forceFlush();

  const spans = exporter.getFinishedSpans();
  const lineage = (span: ReadableSpan | undefined): ReadableSpan[] =>
    span
      ? [
          ...lineage(spans.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)),
          span,
        ]
      : [];
  const isRun = ({ name }: ReadableSpan): boolean => name.startsWith('a2a run');
  const salesRun = spans.find((span) => isRun(span) && span.attributes['a2a.skill.id'] === 'score-lead');

  const path = lineage(salesRun)
    .filter((span) => isRun(span) || span.kind === SpanKind.CLIENT)
    .map((span) => [isRun(span) ? 'run' : 'client', span.attributes['a2a.skill.id']]);
  expect(path).toEqual([
    ['client', 'qualify-prospects'],
    ['run', 'qualify-prospects'],
    ['client', 'score-lead'],
    ['run', 'score-lead'],
  ]);
  expect(new Set(spans.map((span) => span.spanContext().traceId)).size).toBe(1);
  const recorded = JSON.stringify(
    spans.map(({ name, attributes, events, status }) => [name, attributes, events, status]),
  );
  expect(recorded).not.toMatch(/retail|Melati|P-301/i);
});

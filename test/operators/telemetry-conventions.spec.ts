import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { connectAgent } from 'nest-a2a/client';
import { caller } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { skillApp, type SkillApp } from '../support/skill-app.js';

const AGENT = {
  'gen_ai.agent.name': 'Worker',
  'gen_ai.agent.description': 'For tests.',
  'gen_ai.agent.version': expect.any(String),
  'a2a.protocol.version': '1.0',
};

const exporter = new InMemorySpanExporter();
let worker: SkillApp;

beforeAll(async () => {
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  worker = await skillApp(() => 'done');
});
afterEach(() => exporter.reset());
afterAll(() => worker.app.close());

const attributesOf = (name: string) =>
  eventually(() => exporter.getFinishedSpans().find((span) => span.name === name)!.attributes);

it("describes a server span as OpenTelemetry's A2A conventions do", async () => {
  const earlier = await caller(worker.url).send('first');
  exporter.reset();
  await caller(worker.url).send('hi', { message: { messageId: 'mine', referenceTaskIds: [earlier.id] } });
  expect(await attributesOf('a2a SendMessage')).toMatchObject({
    ...AGENT,
    'a2a.message.id': 'mine',
    'a2a.message.reference_task_ids': [earlier.id],
  });
});

it('describes a client span by the request that it really sent', async () => {
  const client = connectAgent({ url: worker.url });
  await client.send('hi');
  const served = await attributesOf('a2a SendStreamingMessage');
  const peer = { ...AGENT, 'server.address': '127.0.0.1', 'server.port': Number(new URL(worker.url).port) };
  expect(served['a2a.message.id']).toEqual(expect.any(String));
  expect(await attributesOf('a2a client send')).toMatchObject({
    ...peer,
    'a2a.method.name': 'SendStreamingMessage',
    'a2a.message.id': served['a2a.message.id'],
  });

  await client.getTask(served['a2a.task.id'] as string);
  expect(await attributesOf('a2a client getTask')).toMatchObject({ ...peer, 'a2a.method.name': 'GetTask' });
});

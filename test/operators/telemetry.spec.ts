import { Controller, NotFoundException } from '@nestjs/common';
import { metrics, SpanStatusCode } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { AgentSkill, CurrentTask, memoryStore, TaskContext, TextPart, type Cluster } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { DAY, startHandlerApp } from '../support/handler-app.js';
import { loopbackServer } from '../support/loopback-server.js';
import { idleCluster } from '../support/idle-cluster.js';

@Controller()
class Skills {
  @AgentSkill({ description: 'Works.', queue: true })
  async work(@TextPart() text: string, @CurrentTask() task: TaskContext) {
    await task.step('think', () => text);
    if (text.includes('fail')) throw new Error(text);
    return text;
  }
}

class OnDemand extends MetricReader {
  protected async onShutdown() {}
  protected async onForceFlush() {}
}

const exporter = new InMemorySpanExporter();
const reader = new OnDemand();
let app: TestApp;
beforeAll(() => {
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
});
afterEach(async () => {
  await app.close();
  exporter.reset();
});

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const headers = { traceparent: `00-${TRACE}-b7ad6b7169203331-01` };
const span = (name: string) =>
  eventually(
    () => exporter.getFinishedSpans().find((one) => one.name === name) ?? Promise.reject(new Error(name)),
  );

it("puts the operation, the run, the step and the webhook in the caller's trace, with no payload", async () => {
  const hook = await loopbackServer((_, response) => response.writeHead(500).end());
  app = await startApp({
    controllers: [Skills],
    options: { outbound: { allow: ['127.0.0.1'] }, push: { attempts: 1 } },
  });
  const task = await app.send('private fail', {
    headers,
    configuration: { taskPushNotificationConfig: { url: hook.url } },
  });
  await app.send('private');

  const [operation, run, step, webhook] = await Promise.all(
    ['a2a SendMessage', 'a2a run work', 'a2a step', 'a2a webhook'].map(span),
  );
  expect([operation, run, step, webhook].map((one) => one!.spanContext().traceId)).toEqual(
    Array(4).fill(TRACE),
  );
  expect(run!.parentSpanContext!.spanId).toBe(operation!.spanContext().spanId);
  expect(step!.parentSpanContext!.spanId).toBe(run!.spanContext().spanId);
  expect(operation!.attributes).toMatchObject({
    'a2a.method.name': 'SendMessage',
    'a2a.task.id': task.id,
    'gen_ai.conversation.id': task.contextId,
  });
  expect([run!.status.code, webhook!.status.code]).toEqual([SpanStatusCode.ERROR, SpanStatusCode.ERROR]);
  expect(
    JSON.stringify(
      exporter.getFinishedSpans().map(({ attributes, events, status }) => [attributes, events, status]),
    ),
  ).not.toContain('private');

  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics;
  const points = (name: string): any[] =>
    scope!.metrics.find(({ descriptor }) => descriptor.name === name)!.dataPoints;
  expect(
    points('a2a.tasks').map(({ attributes, value }) => [
      attributes['a2a.skill.id'],
      attributes['a2a.task.state'],
      value,
    ]),
  ).toEqual([
    ['work', 'TASK_STATE_FAILED', 1],
    ['work', 'TASK_STATE_COMPLETED', 1],
  ]);
  expect(points('a2a.run.duration')[0].value.count).toBe(2);
  expect(points('a2a.webhook.failures')[0].value).toBeGreaterThan(0);
  await hook.close();
});

/** The values of one metric for one agent, by this attribute. */
async function valuesOf(
  name: string,
  agentId: string,
  by = 'a2a.agent.id',
): Promise<Record<string, unknown>> {
  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics;
  const points: any[] = scope!.metrics.find(({ descriptor }) => descriptor.name === name)!.dataPoints;
  const own = points.filter(({ attributes }) => attributes['a2a.agent.id'] === agentId);
  return Object.fromEntries(own.map(({ attributes, value }) => [attributes[by], value]));
}

const agentWithId = (id: string) =>
  startHandlerApp({ agents: [{ id, name: id, description: 'For tests.' }] });

it("tells a mistyped id's 404 from a real failure", async () => {
  const shop = (app = await agentWithId('shop'));
  await shop.run(() => Promise.reject(new NotFoundException('There is no order 1402.')));
  expect((await span('a2a run work')).status.code).toBe(SpanStatusCode.UNSET);
  await shop.run((task) => task.step('look up', () => Promise.reject(new NotFoundException())));
  await shop.run(() => Promise.reject(new Error('The database is away.')));
  await eventually(async () =>
    expect(await valuesOf('a2a.tasks', 'shop', 'error.type')).toEqual({ 404: 2, internal: 1 }),
  );
});

it('gauges open tasks, stuck ones, failed undos and the age of the oldest approval', async () => {
  const desk = (app = await agentWithId('desk'));
  const age = () => valuesOf('a2a.approval.oldest_age', 'desk', 'a2a.answered_by');
  expect([await valuesOf('a2a.tasks.stuck', 'desk'), await age()]).toEqual([
    { desk: 0 },
    { app: 0, person: 0 },
  ]);

  const first = await desk.run((task) => task.ask('Pay?', { answeredBy: 'app' }));
  await desk.run(async (task) => {
    await task.step('hold', () => 1, { undo: () => Promise.reject(new Error('No.')) });
    throw new Error('Failed.');
  });
  await advanceTime(desk.app, DAY);
  let name = 'pay';
  const stuck = await desk.untilItWaits((task) => task.step(name, () => 1).then(() => task.waitFor('go')));
  name = 'renamed';
  await desk.tasks.notify(stuck, 'go');
  await eventually(async () => expect((await desk.record(stuck)).stuck).toBeDefined());
  await desk.run((task) => task.ask('Pay too?', { answeredBy: 'app' }));

  expect(await valuesOf('a2a.tasks.open', 'desk', 'a2a.task.state')).toEqual({
    TASK_STATE_SUBMITTED: 0,
    TASK_STATE_WORKING: 1,
    TASK_STATE_INPUT_REQUIRED: 2,
    TASK_STATE_AUTH_REQUIRED: 0,
  });
  expect(await valuesOf('a2a.tasks.stuck', 'desk')).toEqual({ desk: 1 });
  expect(await valuesOf('a2a.tasks.undo_failed', 'desk')).toEqual({ desk: 1 });
  const waited = (Date.now() - Date.parse(first.status.timestamp!)) / 1000;
  expect((await age()).app).toBeGreaterThanOrEqual(waited);
});

it('carries the trace to a run that starts from the queue, by way of the log alone', async () => {
  let member: any;
  const cluster: Cluster = { ...idleCluster, start: async (one) => void (member = one) };
  app = await startApp({ controllers: [Skills], options: { cluster, store: memoryStore() } });
  const task = await app.send('hi', { headers, configuration: { returnImmediately: true } });
  expect(task.status.state).toBe('TASK_STATE_SUBMITTED');
  await member.run(task.id);
  expect((await span('a2a run work')).spanContext().traceId).toBe(TRACE);
});

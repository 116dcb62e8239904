import { setTimeout as sleep } from 'node:timers/promises';
import { TaskFailedException } from 'nest-a2a';
import { type AgentClient, connectAgent, defineSkill, InputRequiredError } from 'nest-a2a/client';
import { firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { z } from 'zod';
import { type Behaviour, legacyAgent, sdkAgent } from '../support/sdk-peers.js';
import { gate, skillApp } from '../support/skill-app.js';

const work = defineSkill({
  id: 'work',
  input: z.object({ n: z.number(), mode: z.string().optional() }),
  output: z.object({ n: z.number() }),
});
const TIMEOUT_MS = 2000;

type Server = { url: string; close(): Promise<void> };

async function libraryAgent(behaviour: Behaviour): Promise<Server> {
  const { app, url } = await skillApp(async (task, input) => {
    let result = await task.step('first', () => behaviour(input));
    if ('ask' in result) result = await behaviour(input, await task.ask(result.ask));
    if ('fail' in result) throw new TaskFailedException(result.fail);
    return 'data' in result && result.data;
  });
  return { url, close: () => app.close() };
}

// The SDK's servers log each subscription that comes after its task has ended.
beforeAll(() => {
  for (const level of ['warn', 'error'] as const) jest.spyOn(console, level).mockImplementation();
});

describe.each<[string, (behaviour: Behaviour) => Promise<Server>]>([
  ['this library', libraryAgent],
  ['SDK 1.x', sdkAgent],
  ['SDK 1.x over HTTP+JSON', (behaviour) => sdkAgent(behaviour, { binding: 'HTTP+JSON' })],
  ['SDK 1.x without streams', (behaviour) => sdkAgent(behaviour, { streaming: false })],
  ['SDK 0.3, with data only in the status message', legacyAgent],
])('the client against %s', (_, start) => {
  let server: Server;
  let client: AgentClient;
  let runs = 0;

  beforeAll(async () => {
    server = await start(async ({ n, mode }, answer) => {
      runs++;
      if (mode === 'fail') return { fail: 'Out of stock' };
      if (mode === 'ask') return answer ? { data: { n: n * Number(answer) } } : { ask: 'Times what?' };
      if (mode === 'slow') await sleep(TIMEOUT_MS * 1.5);
      if (mode === 'never') await gate();
      return { data: { n: n * 2 } };
    });
    client = connectAgent({ name: 'peer', url: server.url });
  });
  beforeEach(() => void (runs = 0));
  afterAll(() => server.close());

  it('gives the card and the task as 1.0 JSON', async () => {
    const card = await client.card();
    expect(card.supportedInterfaces[0]?.url).toContain(server.url);
    const reply = await client.send({ data: { n: 2 } });
    expect(reply).toMatchObject({ state: 'TASK_STATE_COMPLETED', data: { n: 4 } });
    const task = await client.getTask(reply.task!.id);
    expect(task.status.state).toBe('TASK_STATE_COMPLETED');
    expect(JSON.stringify([card, reply.task, task])).not.toMatch(/\$case|"kind"/);
  });

  it('waits for a task that outlasts timeoutMs, and runs it once', async () => {
    const impatient = connectAgent({ url: server.url, timeoutMs: TIMEOUT_MS });
    await expect(impatient.call(work, { n: 3, mode: 'slow' })).resolves.toEqual({ n: 6 });
    expect(runs).toBe(1);
  });

  it('sends a message that no stream could repeat', async () => {
    const files = [{ name: 'scan.bin', bytes: Buffer.alloc(4 * 2 ** 20) }];
    await expect(client.send({ data: { n: 2 }, files })).resolves.toMatchObject({ data: { n: 4 } });
  });

  it('streams a snapshot and then the way to the end', async () => {
    const events = await lastValueFrom(client.stream({ data: { n: 2 } }).pipe(toArray()));
    const last = events.at(-1);
    expect(events[0]?.task?.id).toEqual(expect.any(String));
    expect((last?.statusUpdate ?? last?.task)?.status.state).toBe('TASK_STATE_COMPLETED');
    expect(JSON.stringify(events)).toContain('"data":{"n":4}');
  });

  it('reports a failure in the words of the agent', async () => {
    await expect(client.call(work, { n: 1, mode: 'fail' })).rejects.toMatchObject({
      name: 'AgentCallError',
      state: 'TASK_STATE_FAILED',
      text: 'Out of stock',
      taskId: expect.any(String),
    });
  });

  it('throws a question, whose answer carries on the call', async () => {
    const question = await client.call(work, { n: 5, mode: 'ask' }).catch((error) => error);
    expect(question).toBeInstanceOf(InputRequiredError);
    expect(question.text).toBe('Times what?');
    await expect(question.answer('3')).resolves.toEqual({ n: 15 });
  });

  it('passes a question up to the caller of a parent task, and the answer down', async () => {
    const parent = await skillApp((task) => client.call(work, { n: 5, mode: 'ask' }, { parent: task }));
    try {
      const { question } = await connectAgent({ url: parent.url }).send('Go');
      expect(question?.text).toBe('Times what?');
      await expect(question?.answer('4')).resolves.toMatchObject({ data: { n: 20 } });
      expect(runs).toBe(2);
    } finally {
      await parent.app.close();
    }
  });

  it('leaves a task running when its stream is left, and cancels it on request', async () => {
    const { task } = await firstValueFrom(client.stream({ data: { n: 1, mode: 'never' } }));
    await expect(client.cancel(task!.id)).resolves.toHaveProperty('status.state', 'TASK_STATE_CANCELED');
  });

  it('reports a task that the agent does not know', async () => {
    await expect(client.getTask('none')).rejects.toMatchObject({ reason: 'refused', agent: 'peer' });
  });
});

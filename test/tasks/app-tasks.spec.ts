import { NotFoundException } from '@nestjs/common';
import { memoryStore, type RemovedTask } from 'nest-a2a';
import { eventually } from '../support/eventually.js';
import { handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';
import { wrapStore } from '../support/unsteady-store.js';

const agent = handlerApp();

it('waits until a task asks or ends, or the signal aborts', async () => {
  const go = gate();
  const id = await agent.launch((task) => go.then(() => task.ask('Sure?')));
  await expect(agent.tasks.wait(id, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  const asking = agent.tasks.wait(id);
  go.open();
  expect((await asking).question?.text).toBe('Sure?');
  await agent.tasks.answer(id, 'yes');
  expect(said((await agent.tasks.wait(id)).task)).toBe('yes');
  await expect(agent.tasks.wait('nothing')).rejects.toBeInstanceOf(NotFoundException);
});

it('keeps who answered and who canceled on the record, and from the caller', async () => {
  const { id } = await agent.run((task) => task.ask('One?').then(() => task.ask('Two?')));
  await agent.tasks.answer(id, 'yes', { by: { id: 'manager' } });
  await agent.tasks.wait(id);
  await agent.tasks.cancel(id, { by: { id: 'auditor' } });
  expect((await agent.record(id)).actions).toEqual([
    { action: 'answered', by: { id: 'manager' }, at: expect.anything() },
    { action: 'canceled', by: { id: 'auditor' }, at: expect.anything() },
  ]);
  expect(JSON.stringify(await agent.get(id))).not.toMatch(/manager|auditor/);
});

it('lists by the time of the last change, and warns of a filter that it does not know', async () => {
  const { id, contextId, status } = await agent.run(() => 'done');
  const at = Date.parse(status.timestamp!);
  const found = async (query: object) =>
    (await agent.tasks.list({ contextId, ...query })).records.map(({ task }) => task.id);
  expect(await found({ updatedAfter: new Date(at), updatedBefore: new Date(at + 1) })).toEqual([id]);
  expect([
    await found({ updatedBefore: new Date(at) }),
    await found({ updatedAfter: new Date(at + 1) }),
  ]).toEqual([[], []]);
  await expect(found({ updatedAfter: new Date('soon') })).rejects.toThrow('valid Date');
  await expect(found({ status: 'TASK_STATE_FAILED' })).rejects.toThrow('no option "status" of A2aTasks.list');
});

it('refuses a state that no task can have', async () => {
  await expect(agent.tasks.list({ state: 'failed' as any })).rejects.toThrow('TASK_STATE_FAILED');
  await expect(agent.tasks.list({ limit: Number(undefined) })).rejects.toThrow('must be a number');
});

it.each([
  [{ cents: NaN }, 'NaN at "cents"'],
  [{ lines: [{ due: new Date('soon') }] }, 'an invalid Date at "due"'],
  [new Set([1]), 'a Set, which'],
  [{ prices: new Map([['a', 1]]) }, 'a Map at "prices"'],
])('starts no task and stores no event with %p, which JSON would lose', async (data, named) => {
  const id = await agent.untilItWaits((task) => task.waitFor('paid'));
  await expect(agent.tasks.start({ skillId: 'work', input: { data } })).rejects.toThrow(
    `start() has ${named}`,
  );
  await expect(agent.tasks.notify(id, 'paid', data)).rejects.toThrow(`notify() has ${named}`);
  await agent.tasks.notify(id, 'paid', new Date(0));
  expect(said(await agent.ended(id))).toBe('1970-01-01T00:00:00.000Z');
});

it.each([
  [{ retention: { finishedMS: 1 } }, 'finishedMS'],
  [{ outbound: { alow: [] } }, 'alow'],
  [{ push: { atempts: 1 } }, 'atempts'],
  [{ files: { store: {} } }, 'store'],
])('does not start with the misspelt option in %j', async (options, name) => {
  await expect(startHandlerApp(options as object)).rejects.toThrow(`There is no option "${name}"`);
});

it.each<[string, (task: any) => unknown]>([
  ['attemps', (task) => task.step('pay', () => 1, { attemps: 2 })],
  ['answerBy', (task) => task.ask('Pay?', { answerBy: 'app' })],
  ['timeout', (task) => task.waitFor('paid', { timeout: 1 })],
])('fails a task whose handler gives the misspelt option %s', async (name, handler) => {
  const { error } = await agent.record((await agent.run(handler)).id);
  expect(error?.message).toContain(`There is no option "${name}"`);
});

it('is not ready while its store is away, or it is closing', async () => {
  let isAway = false;
  const app = await startHandlerApp({
    store: wrapStore((_, call) => (isAway ? Promise.reject(new Error('Away.')) : call())),
  });
  expect(await app.tasks.health()).toEqual({ ready: true });
  isAway = true;
  expect(await app.tasks.health()).toEqual({ ready: false, reason: 'The task store is unavailable.' });
  isAway = false;
  await app.close();
  expect(await app.tasks.health()).toEqual({ ready: false, reason: 'The app is closing.' });
});

describe('retention.onRemove', () => {
  it('is told before tasks go, which stay while it fails', async () => {
    const calls: RemovedTask[][] = [];
    const onRemove = (tasks: RemovedTask[]) =>
      calls.push(tasks) < 2 ? Promise.reject(new Error('Away.')) : undefined;
    const app = await startHandlerApp({ retention: { finishedMs: 50, onRemove } });
    const asking = await app.run((task) => task.ask('Sure?'), { contextId: 'chat' });
    const { id } = await app.run(() => 'done', { contextId: 'chat' });
    await eventually(async () => expect(await app.tasks.get(id)).toBeUndefined());
    await app.send('yes', { taskId: asking.id });
    await eventually(() => expect(calls).toHaveLength(3));
    const task = { agentId: 'test-agent', contextId: 'chat', callerId: null, tenant: null };
    expect(calls.flat()).toEqual([
      { ...task, id, isLastOfContext: false },
      { ...task, id, isLastOfContext: false },
      { ...task, id: asking.id, isLastOfContext: true },
    ]);
    await app.close();
  });

  it('is told of what the memory store evicts', async () => {
    const removed: string[] = [];
    const retention = { onRemove: (tasks: RemovedTask[]) => removed.push(...tasks.map(({ id }) => id)) };
    const app = await startHandlerApp({ store: memoryStore({ maxTasks: 1 }), retention });
    const { id } = await app.run(() => 'first');
    await app.run(() => 'second');
    await eventually(() => expect(removed).toEqual([id]));
    await app.close();
  });
});

import { memoryStore, type TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, said } from '../support/handler-app.js';

const store = memoryStore();
const agent = handlerApp({ store });
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

/** Enough steps for the process to keep what it has read of the log. */
async function lengthen(task: TaskContext): Promise<number[][]> {
  const results = [];
  for (const n of upTo(120)) results.push(await task.step('work', () => [n]));
  return results;
}

/** The first event that a task does not wait for has it run, in case a deploy has renamed its wait. */
async function sendFirstItem(id: string): Promise<void> {
  const [before] = await store.heads([id]);
  await agent.tasks.notify(id, 'item', 0);
  await eventually(async () =>
    expect(await store.read(id, before!.version, Infinity)).toContainEqual(
      expect.stringContaining('"suspended"'),
    ),
  );
}

afterEach(() => jest.restoreAllMocks());

describe('a long task', () => {
  it('has only the new part of its log read for each event, and is woken only once by those that it does not wait for', async () => {
    const id = await agent.untilItWaits(async (task) => {
      await lengthen(task);
      await task.waitFor('go');
      return JSON.stringify(await Promise.all(upTo(20).map(() => task.waitFor('item'))));
    });
    await sendFirstItem(id);
    const read = jest.spyOn(store, 'read');
    for (const n of upTo(20).slice(1)) await agent.tasks.notify(id, 'item', n);
    const pages = await Promise.all(read.mock.results.map(({ value }) => value as Promise<string[]>));
    expect(pages.flat().length).toBeLessThan(50);
    expect((await store.heads([id]))[0]!.alarmAt).toBeGreaterThan(Date.now() + DAY / 2);

    await agent.tasks.notify(id, 'go');
    expect(said(await agent.ended(id))).toBe(JSON.stringify(upTo(20)));
  });

  it('shows no run what an earlier run, or the app, has changed in its own copy', async () => {
    const seen: unknown[] = [];
    const id = await agent.untilItWaits(async (task) => {
      const results = await lengthen(task);
      seen.push(structuredClone([results[0], task.metadata]));
      results[0]!.push(1);
      task.metadata.changed = true;
      for (const _ of upTo(3)) await task.sleep('day', DAY);
    });
    for (const _ of upTo(3)) {
      (await agent.record(id)).task.history![0]!.parts = [];
      await advanceTime(agent.app, DAY);
    }
    expect(seen).toEqual(upTo(4).map(() => [[0], {}]));
  });

  it('is read afresh where the database has lost its latest writes', async () => {
    const id = await agent.untilItWaits(async (task) => {
      await lengthen(task);
      await task.waitFor('go');
      await task.waitFor('item');
      return task.waitFor('item');
    });
    await sendFirstItem(id);
    await agent.tasks.notify(id, 'item', 'lost');
    await agent.record(id);
    const [head, log] = [(await store.heads([id]))[0]!, await store.read(id, 0, Infinity)];
    const { agentId, contextId, skill, state, updatedAt, lease } = head;
    await store.remove([id]);
    const entries = log.map((entry) => entry.replace('"lost"', '"kept"'));
    await store.append([
      {
        taskId: id,
        after: 0,
        entries,
        create: { agentId, contextId },
        head: { skill, state, updatedAt, lease },
      },
    ]);

    await agent.tasks.notify(id, 'go');
    expect(said(await agent.ended(id))).toBe('kept');
  });
});

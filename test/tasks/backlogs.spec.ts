import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  memoryStore,
  TaskContext,
  TextPart,
  type A2aOptions,
  type TaskStore,
} from 'nest-a2a';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { deferred } from '../support/rebuild.js';
import { wrapStore } from '../support/unsteady-store.js';

const MIB = 1024 * 1024;
const description = 'Does as its name says.';
let released = deferred<string>();

// prettier-ignore
@Controller()
class Skills {
  @AgentSkill({ description }) ping() { return 'pong'; }
  @AgentSkill({ description }) hold() { return released.promise; }
  @AgentSkill({ description, restarts: 1 }) restartable() { return released.promise; }
  @AgentSkill({ description }) ask(@TextPart() who: string, @CurrentTask() task: TaskContext) {
    return task.ask('Well?', { answeredBy: who === 'app' ? 'app' : undefined });
  }
}

const apps: TestApp[] = [];
async function start(options: Partial<A2aOptions>) {
  apps.push(await startApp({ controllers: [Skills], options }));
  return apps.at(-1)!;
}
beforeEach(() => void (released = deferred()));
afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

const configuration = { returnImmediately: true };
const times = <T>(count: number, make: () => Promise<T>) => Promise.all(Array.from({ length: count }, make));

it('fails the lost tasks that need no place, behind more than a page of those that wait for one', async () => {
  const store = memoryStore();
  let isDead = false;
  const dying = await start({
    store: wrapStore((_, call) => (isDead ? Promise.reject(new Error('Dead.')) : call()), store),
  });
  const survivor = await start({ store, limits: { runningTasks: 1 } });
  const own = await survivor.send('', { skillId: 'hold', configuration });
  const restartable = await times(250, () => dying.send('', { skillId: 'restartable', configuration }));
  const others = await times(20, () => dying.send('', { skillId: 'hold', configuration }));
  isDead = true;
  const headsOf = (tasks: { id: string }[]) => store.heads(tasks.map(({ id }) => id));
  const statesOf = async (tasks: { id: string }[]) => [
    ...new Set((await headsOf(tasks)).map(({ state }) => state)),
  ];
  await store.renew(await headsOf(restartable), 1);
  await store.renew(await headsOf(others), 2);

  await eventually(async () => expect(await statesOf(others)).toEqual(['TASK_STATE_FAILED']));
  expect(await statesOf([own, ...restartable])).toEqual(['TASK_STATE_WORKING']);
  await eventually(() =>
    expect(survivor.logs.join('\n')).toMatch(/250 of the tasks .* must wait.*limits\.runningTasks/),
  );
  isDead = false;
});

describe('the inbox', () => {
  async function readsOfInbox(inner: TaskStore) {
    let read: string[] = [];
    const store = wrapStore(async (method, call) => {
      const result = await call();
      if (method === 'read') read.push(...(result as string[]));
      return result;
    }, inner);
    const app = await start({ store });
    const wanted = [await app.send('app', { skillId: 'ask' }), await app.send('app', { skillId: 'ask' })];
    await times(30, () => app.send('not for the app', { skillId: 'ask' }));
    read = [];
    const first = await app.tasks.list({ answeredBy: 'app', limit: 1 });
    const second = await app.tasks.list({ answeredBy: 'app', limit: 1, cursor: first.cursor });
    expect([...second.records, ...first.records].map(({ task }) => task)).toEqual(wanted);
    expect(second.cursor).toBeUndefined();
    return read.filter(
      (text) =>
        wanted.every(({ id }) => !text.includes(id)) &&
        /"(status|message)"/.test(text) &&
        text.includes('taskId'),
    );
  }

  it("reads nothing of others' tasks", async () => {
    expect(await readsOfInbox(memoryStore())).toEqual([]);
  });
});

it('stores large results one at a time, and small writes meanwhile', async () => {
  const store = memoryStore();
  const append = store.append.bind(store);
  const [reached, passed] = [deferred(), deferred()];
  const sizes: number[] = [];
  store.append = async (writes) => {
    const size = writes.flatMap(({ entries }) => entries).join('').length;
    if (size > MIB) {
      sizes.push(Math.round(size / MIB));
      reached.resolve();
      await passed.promise;
    }
    return append(writes);
  };
  const app = await start({ store });
  const tasks = await times(10, () => app.send('', { skillId: 'hold', configuration }));
  released.resolve('x'.repeat(2 * MIB));
  await reached.promise;
  expect((await app.send('', { skillId: 'ping' })).status.state).toBe('TASK_STATE_COMPLETED');
  expect(sizes).toEqual([2]);
  passed.resolve();
  for (const { id } of tasks)
    expect((await app.tasks.wait!(id)).task.status.state).toBe('TASK_STATE_COMPLETED');
  expect(sizes).toEqual(Array(10).fill(2));
});

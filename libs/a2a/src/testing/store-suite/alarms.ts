import type { TaskHead, TaskStore, TaskWrite } from '../../tasks/store.js';
import {
  adding,
  append,
  assertSame,
  assertSameSet,
  creating,
  headOf,
  range,
  T0,
  taskId,
  webhookOf,
  type StoreTests,
} from './fixtures.js';

const LATER = T0 + 15_000;
const ENDED = { state: 'TASK_STATE_CANCELED', lease: null, dueAt: null } as const;

function alarmed(n: number, alarmAt: number, fields: Partial<TaskHead> = {}): TaskWrite {
  return creating(n, fields, { alarmAt });
}

async function alarmOf(store: TaskStore, n: number): Promise<number | 'none'> {
  const [head] = await store.heads([taskId(n)]);
  return head!.alarmAt === undefined ? 'none' : head!.alarmAt;
}

async function taken(store: TaskStore, agentIds: string[], now: number, limit = 10): Promise<string[]> {
  return (await store.takeAlarms(agentIds, now, LATER, limit)).map((head) => head.id);
}

export const ALARMS: StoreTests = {
  async 'a write sets, keeps, replaces or removes the alarm, with a head or without'(store) {
    await append(store, alarmed(1, T0), creating(2), creating(3, {}, { alarmAt: null }));
    const heads = [headOf(1, { alarmAt: T0 }), headOf(2), headOf(3)];
    assertSameSet(await store.heads([1, 2, 3].map(taskId)), heads);
    assertSameSet(await store.list({}, { limit: 10 }), heads);
    const steps: [TaskWrite, number | 'none'][] = [
      [adding(1, 1, 'kept'), T0],
      [adding(1, 2, 'kept', { state: 'TASK_STATE_INPUT_REQUIRED' }), T0],
      [{ ...adding(1, 'unfinished', 'replaced'), alarmAt: 0 }, 0],
      [{ ...adding(1, 4, 'removed'), alarmAt: null }, 'none'],
      [{ ...adding(1, 'unfinished', 'ended', ENDED), alarmAt: T0 + 1 }, T0 + 1],
      [{ ...adding(1, 6, 'after the end'), alarmAt: T0 + 2 }, T0 + 2],
    ];
    for (const [n, [write, expected]] of steps.entries()) {
      assertSame([await append(store, write), await alarmOf(store, 1)], [[n + 2], expected]);
    }
  },

  async 'a refused write leaves the alarm'(store) {
    await append(store, { ...alarmed(1, T0, ENDED), messageKey: 'key' });
    const writes = [adding(1, 5, 'x'), adding(1, 'unfinished', 'x'), creating(1)];
    writes.push({ ...adding(1, 1, 'x'), messageKey: 'key' });
    await append(store, ...writes.map((write) => ({ ...write, alarmAt: null })));
    assertSame(await store.heads([taskId(1)]), [headOf(1, { ...ENDED, alarmAt: T0 })]);
  },

  async 'taken alarms are those of the given agents that are due, in any state, the earliest first'(store) {
    await append(
      store,
      alarmed(1, T0, ENDED),
      alarmed(2, T0 - 2, { agentId: 'crm', state: 'TASK_STATE_INPUT_REQUIRED' }),
      alarmed(3, T0 + 1),
      alarmed(4, T0 - 9, { agentId: 'travel' }),
      alarmed(5, T0 - 1),
      alarmed(6, T0 - 3),
      creating(7, { dueAt: T0 - 5 }),
    );
    assertSame(await taken(store, [], T0), []);
    assertSame(await taken(store, ['sales', 'crm', 'sales'], T0, 2), [6, 2].map(taskId));
    assertSame(await taken(store, ['sales', 'crm'], T0), [5, 1].map(taskId));
    assertSame(await taken(store, ['sales', 'crm'], T0), []);
    assertSame(await taken(store, ['sales', 'travel'], T0 + 1), [4, 3].map(taskId));
  },

  async 'taking passes over whole tenants, and over callers who have none'(store) {
    const long = 'é"'.repeat(200);
    const owners = [
      { tenant: 'acme', callerId: 'ann' },
      { tenant: 'acme', callerId: 'bob' },
      { tenant: null, callerId: 'ann' },
      { tenant: null, callerId: 'acme' },
      { tenant: null, callerId: null },
      { tenant: long, callerId: 'ann' },
      { tenant: null, callerId: long },
    ];
    await append(store, ...owners.map((owner, n) => alarmed(n, T0 - 9 + n, owner)));
    const take = async (limit: number, ...except: number[]): Promise<string[]> => {
      const heads = await store.takeAlarms(
        ['sales'],
        T0,
        LATER,
        limit,
        except.map((n) => owners[n]!),
      );
      return heads.map(({ id }) => id);
    };
    assertSame(await take(1, 0), [taskId(2)]);
    assertSame(await take(9, 1, 2, 4, 5), [3, 6].map(taskId));
    assertSame(await take(9, 2, 3, 6), [0, 1, 4, 5].map(taskId));
  },

  async 'taking gives the time from before, and moves the alarm and nothing else'(store) {
    await append(store, { ...alarmed(1, T0), webhook: webhookOf(1, 'hook', { cursor: 1 }) });
    assertSame(await store.takeAlarms(['sales'], T0 + 5, LATER, 10), [headOf(1, { alarmAt: T0 })]);
    assertSame(await store.heads([taskId(1)]), [headOf(1, { alarmAt: LATER })]);
    assertSame(await store.overdueWebhooks(['sales'], LATER, 10), []);
    assertSame(await store.takeAlarms(['sales'], LATER, LATER + 1, 10), [headOf(1, { alarmAt: LATER })]);
  },

  async 'takers that race never get the same alarm, and miss none'(store) {
    await append(store, ...range(200).map((n) => alarmed(n, T0 - n, { agentId: n % 2 ? 'crm' : 'sales' })));
    const all: string[] = [];
    for (let before = -1; all.length > before;) {
      before = all.length;
      const pages = await Promise.all(range(5).map(() => taken(store, ['sales', 'crm'], T0, 15)));
      all.push(...pages.flat());
    }
    assertSameSet(all, range(200).map(taskId));
  },

  async 'setting an alarm needs the version that the task is at'(store) {
    await append(store, creating(1, ENDED));
    const set = (version: number, at: number | null, n = 1): Promise<boolean> =>
      store.setAlarm({ id: taskId(n), version }, at);
    assertSame([await set(1, null), await set(2, T0), await set(1, T0, 2)], [true, false, false]);
    assertSame([await alarmOf(store, 1), await set(1, T0), await set(2, null)], ['none', true, false]);
    assertSame(await taken(store, ['sales'], T0), [taskId(1)]);
    assertSame([await set(1, null), await taken(store, ['sales'], LATER)], [true, []]);
    assertSame(await store.heads([taskId(1)]), [headOf(1, ENDED)]);
  },

  async 'alarms that are set together are each judged by their own version'(store) {
    await append(store, creating(1), creating(2), creating(3));
    const set = (n: number, version: number, at: number): Promise<boolean> =>
      store.setAlarm({ id: taskId(n), version }, at);
    const results = await Promise.all([set(1, 1, T0), set(1, 2, LATER), set(2, 2, T0), set(3, 1, T0 + 3)]);
    assertSame(results, [true, false, false, true]);
    assertSame(await Promise.all([1, 2, 3].map((n) => alarmOf(store, n))), [T0, 'none', T0 + 3]);
  },

  async 'clearing an alarm never undoes the write that it races with'(store) {
    const tasks = range(50);
    await append(store, ...tasks.map((n) => alarmed(n, T0 + 9)));
    await Promise.all(
      tasks.flatMap((n) => [
        append(store, { ...adding(n, 'unfinished', 'event'), alarmAt: T0 }),
        store.setAlarm({ id: taskId(n), version: 1 }, null),
      ]),
    );
    assertSameSet(await taken(store, ['sales'], T0, 100), tasks.map(taskId));
  },

  async 'a sleeping task is never overdue, and its alarm goes with it when it is removed'(store) {
    await append(store, creating(1, { lease: 'run', dueAt: T0 }));
    await append(store, { ...adding(1, 1, 'sleeps', { lease: 'wait:1', dueAt: null }), alarmAt: T0 });
    await store.renew([{ id: taskId(1), lease: 'run' }], T0);
    assertSame(await store.overdue(['sales'], LATER, 10), []);
    assertSame((await store.list({ states: ['TASK_STATE_WORKING'] }, { limit: 10 })).length, 1);
    await store.remove([taskId(1)]);
    assertSame(await taken(store, ['sales'], T0), []);
  },
};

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
  type StoreTests,
} from './fixtures.js';

export const LEASES: StoreTests = {
  async 'renewing moves the due time of active tasks that still have the lease, and nothing else'(store) {
    const tasks = [
      { lease: 'mine', dueAt: T0 },
      { lease: 'taken over', dueAt: T0 },
      { lease: null, dueAt: T0, state: 'TASK_STATE_SUBMITTED' },
      { lease: null, dueAt: null, state: 'TASK_STATE_CANCELED' },
      { lease: 'mine', dueAt: T0 },
      { lease: null, dueAt: T0, state: 'TASK_STATE_SUBMITTED' },
    ] as const;
    await append(store, ...tasks.map((fields, n) => creating(n, fields)));
    const given = ['mine', 'mine', null, null, null, 'taken over', 'gone'];
    await store.renew(
      given.map((lease, n) => ({ id: taskId(n), lease })),
      T0 + 5,
    );
    await store.renew([], T0 + 9);
    assertSameSet(
      await store.heads(range(7).map(taskId)),
      tasks.map((fields, n) => headOf(n, n === 0 || n === 2 ? { ...fields, dueAt: T0 + 5 } : fields)),
    );
  },

  async 'overdue tasks are those of the given agents that are due, the earliest first'(store) {
    await append(
      store,
      creating(1, { dueAt: T0 }),
      creating(2, { dueAt: T0 - 2, agentId: 'crm' }),
      creating(3, { dueAt: T0 + 1 }),
      creating(4, { dueAt: T0 - 9, agentId: 'travel' }),
      creating(5, { dueAt: T0 - 1 }),
      creating(6, { dueAt: T0 - 8 }),
      adding(6, 1, 'done', { state: 'TASK_STATE_COMPLETED', dueAt: null }),
    );
    const ids = async (agentIds: string[], limit: number): Promise<string[]> =>
      (await store.overdue(agentIds, T0, limit)).map((head) => head.id);
    assertSame(await ids(['sales', 'crm'], 10), [2, 5, 1].map(taskId));
    assertSame(await ids(['sales'], 1), [taskId(5)]);
    assertSame(await ids([], 10), []);
    await store.renew([{ id: taskId(5), lease: null }], T0 + 1);
    assertSame(await ids(['sales'], 10), [taskId(1)]);
  },

  async 'renewals that race with the end of their tasks never make a finished task due'(store) {
    for (const round of range(5)) {
      const tasks = range(50).map((n) => round * 100 + n);
      const leases = tasks.map((n) => ({ id: taskId(n), lease: 'run' }));
      await append(store, ...tasks.map((n) => creating(n, { lease: 'run', dueAt: T0 })));
      const done = { state: 'TASK_STATE_COMPLETED', lease: null, dueAt: null } as const;
      await Promise.all([
        store.renew(leases, T0 + 1),
        append(store, ...tasks.toReversed().map((n) => adding(n, 1, 'done', done))),
        store.renew(leases.toReversed(), T0 + 2),
      ]);
    }
    assertSame(await store.overdue(['sales'], T0 + 9, 10), []);
  },
};

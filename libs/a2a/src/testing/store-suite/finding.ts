import type { TaskFilter, TaskStore } from '../../tasks/store.js';
import {
  adding,
  append,
  assertSame,
  creating,
  headOf,
  ODD_TEXTS,
  range,
  T0,
  taskId,
  type StoreTests,
} from './fixtures.js';

const DONE = { state: 'TASK_STATE_COMPLETED' } as const;

async function found(store: TaskStore, filter: TaskFilter): Promise<number[]> {
  return Array.from(await store.list(filter, { limit: 100 }), ({ id }) => Number(id.slice(-3)));
}

async function counted(store: TaskStore, filter: TaskFilter): Promise<number> {
  return (await store.count(filter)).reduce((sum, { count }) => sum + count, 0);
}

export const FINDING: StoreTests = {
  async 'a new task that leaves fields out has none of them'(store) {
    await append(store, creating(1, {}, { head: { ...DONE, updatedAt: T0 } }));
    assertSame(await store.heads([taskId(1)]), [headOf(1, { ...DONE, skill: null, callerId: null })]);
    assertSame([await found(store, { text: 'a' }), await found(store, { text: '' })], [[], [1]]);
  },

  async 'a write to a finished task keeps all that it leaves out'(store) {
    const fields = { ...DONE, tenant: 'acme', answeredBy: 'app', attention: 'failed' } as const;
    await append(store, creating(1, { ...fields, assignees: ['ann'], summary: 'Rome' }));
    await append(
      store,
      adding(1, 1, 'no head'),
      adding(1, 2, 'undo', { attention: 'undo', tenant: undefined }),
    );
    assertSame(await store.heads([taskId(1)]), [headOf(1, { ...fields, attention: 'undo', version: 3 })]);
    assertSame(await found(store, { assignees: ['ann'], text: 'rome', attention: ['undo'] }), [1]);
    await append(store, adding(1, 3, 'cleared', { attention: null, answeredBy: null }));
    assertSame(
      [await found(store, { attention: ['undo'] }), await found(store, { answeredBy: 'app' })],
      [[], []],
    );
  },

  async 'assignees are replaced as a whole, follow the time of their task, and go with it'(store) {
    await append(store, ...[1, 2, 3].map((n) => creating(n, { assignees: ['ann', 'ben', 'ann'] })));
    await append(
      store,
      adding(1, 1, 'later', { updatedAt: T0 + 1 }),
      adding(2, 1, 'handed on', { assignees: ['ben', 'cy'] }),
      adding(3, 5, 'refused', { assignees: ['cy'] }),
    );
    const inboxes = (): Promise<number[][]> =>
      Promise.all(['ann', 'ben', 'cy'].map((one) => found(store, { assignees: [one] })));
    assertSame(await inboxes(), [[1, 3], [1, 3, 2], [2]]);
    const many = [...range(600).map(String), 'ben', 'ann'];
    assertSame(
      Array.from(await store.list({ assignees: many }, { limit: 1 }), ({ id }) => id),
      [taskId(1)],
    );
    await append(store, adding(2, 2, 'answered', { assignees: [] }));
    await store.remove([taskId(3)]);
    await append(store, creating(3));
    assertSame(await inboxes(), [[1], [1], []]);
  },

  async 'any text is a tenant or an assignee, and is taken for no other'(store) {
    await append(
      store,
      ...ODD_TEXTS.map((text, n) => creating(n, { ...DONE, tenant: text, assignees: [text] })),
    );
    for (const [n, tenant] of ODD_TEXTS.entries()) {
      assertSame(await store.list({ tenant }, { limit: 5 }), [headOf(n, { ...DONE, tenant })]);
      assertSame(await found(store, { assignees: [tenant] }), [n]);
      assertSame(await counted(store, { callerId: 'ada', tenant }), 1);
    }
  },

  async 'a search finds a part of the summary in any case, and has no wildcards'(store) {
    const summaries = ['100% cotton', 'a_b', 'axb', 'Zoë in MÜNCHEN', 'C:\\tmp "x"', 'one\ntwo\0\ud800'];
    await append(store, ...summaries.map((summary, n) => creating(n, { summary })));
    const searches = {
      '%': [0],
      A_B: [1],
      'ZOË IN mün': [3],
      '\\': [4],
      '"X': [4],
      'e\nT': [5],
      '\\n': [],
      u0: [],
    };
    for (const [text, expected] of Object.entries(searches)) {
      assertSame({ text, found: await found(store, { text }) }, { text, found: expected });
    }
  },

  async "an owner's count stays right while tasks end, change hands and are removed at once"(store) {
    const ada = { callerId: 'ada', tenant: null };
    await append(store, ...range(60).map((n) => creating(n, n < 20 ? DONE : {})));
    await Promise.all([
      ...range(20).map((n) => append(store, adding(n + 20, 1, 'end', DONE), adding(n + 20, 2, 'after'))),
      ...range(5).map((n) => append(store, adding(n, 1, 'moved', { tenant: 'acme' }))),
      ...range(5).map((n) => store.remove([taskId(n + 10), taskId(n + 50)])),
      append(store, adding(19, 7, 'refused', { callerId: 'bob' })),
    ]);
    const counts = (): Promise<number[]> =>
      Promise.all(
        [ada, { ...ada, states: [DONE.state] }, { ...ada, tenant: 'acme' }].map((one) => counted(store, one)),
      );
    assertSame(await counts(), [45, 30, 5]);
    await store.remove(range(60).map(taskId), { overwrite: true });
    assertSame([await counts(), await store.count(ada)], [[0, 0, 0], []]);
  },
};

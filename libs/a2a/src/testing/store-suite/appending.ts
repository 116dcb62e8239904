import assert from 'node:assert/strict';
import { FINAL_STATES, STATES } from '../../wire/states.js';
import {
  adding,
  append,
  assertSame,
  assertSameSet,
  creating,
  entry,
  headOf,
  range,
  T0,
  taskId,
  webhookOf,
  wholeLog,
  type StoreTests,
} from './fixtures.js';

export const APPENDING: StoreTests = {
  async 'a new task has its head, and a version that counts its entries'(store) {
    const fields = { lease: 'run', dueAt: T0 + 15_000 };
    const entries = [entry(1), entry(2), entry(3)];
    assertSame(await append(store, creating(1, fields, { entries })), [3]);
    assertSame(await store.heads([taskId(1), taskId(2)]), [headOf(1, { ...fields, version: 3 })]);
    assertSame(await wholeLog(store, 1), entries);
  },

  async 'a write changes the fields that it gives, also to null, and keeps the rest'(store) {
    const start = { skill: null, callerId: null, lease: 'run', dueAt: T0 + 1 };
    await append(store, creating(1, start), adding(1, 1, 'no head'));
    assertSame(await store.heads([taskId(1)]), [headOf(1, { ...start, version: 2 })]);

    const chosen = { skill: { id: 'plan', version: 2 }, callerId: 'bob' };
    await append(store, adding(1, 2, 'chosen', chosen));
    assertSame(await store.heads([taskId(1)]), [headOf(1, { ...start, ...chosen, version: 3 })]);

    const done = { state: 'TASK_STATE_COMPLETED', updatedAt: T0 + 5, lease: null, dueAt: null } as const;
    await append(store, adding(1, 3, 'done', done));
    assertSame(await store.heads([taskId(1)]), [headOf(1, { ...chosen, ...done, version: 4 })]);
  },

  async 'a write that follows the wrong version leaves nothing behind'(store) {
    await append(store, creating(1), adding(1, 1, 'second'));
    const extras = { messageKey: 'key', webhook: webhookOf(1, 'hook') };
    for (const write of [
      adding(1, 1, 'stale', { state: 'TASK_STATE_FAILED' }),
      adding(1, 3, 'early'),
      creating(1, { callerId: 'eve' }),
    ]) {
      assertSame(await append(store, { ...write, ...extras }), ['conflict']);
    }
    assertSame(await store.heads([taskId(1)]), [headOf(1, { version: 2 })]);
    assertSame(await wholeLog(store, 1), [entry('first'), entry('second')]);
    assertSame(await store.webhooks(taskId(1)), []);
    assert.equal(await store.findMessage('key'), undefined);
  },

  async 'a write to an unknown task is a conflict'(store) {
    assertSame(await append(store, adding(1, 1, 'a'), adding(1, 'unfinished', 'b')), [
      'conflict',
      'conflict',
    ]);
    assertSame(await store.heads([taskId(1)]), []);
  },

  async "'unfinished' follows any version, but no final state"(store) {
    for (const [n, state] of STATES.entries()) {
      await append(store, creating(n), adding(n, 1, 'second', { state }));
      const expected = FINAL_STATES.includes(state) ? 'conflict' : 3;
      assertSame(await append(store, adding(n, 'unfinished', 'cancel')), [expected], state);
    }
  },

  async 'a batch is applied in order, and a refused write holds back no other'(store) {
    const results = await append(
      store,
      creating(2, {}, { messageKey: 'key' }),
      creating(1, {}, { messageKey: 'key' }),
      adding(1, 1, 'to the duplicate'),
      adding(2, 1, 'second'),
      adding(2, 1, 'stale'),
      adding(2, 'unfinished', 'cancel', { state: 'TASK_STATE_CANCELED' }),
      adding(2, 'unfinished', 'cancel again'),
      creating(3),
    );
    assertSame(results, [1, 'duplicate', 'conflict', 2, 'conflict', 3, 'conflict', 1]);
    assertSame(await wholeLog(store, 2), ['first', 'second', 'cancel'].map(entry));
    assertSame(await store.append([]), []);
  },

  async 'a repeated message key finds the first task, and leaves nothing behind'(store) {
    await append(store, creating(1), { ...adding(1, 1, 'answer'), messageKey: 'key' }, creating(2));
    const results = await append(
      store,
      creating(3, {}, { messageKey: 'key', webhook: webhookOf(3, 'hook') }),
      { ...adding(2, 1, 'answer', { state: 'TASK_STATE_FAILED' }), messageKey: 'key' },
      creating(4, {}, { messageKey: 'KEY' }),
    );
    assertSame(results, ['duplicate', 'duplicate', 1]);
    assert.equal(await store.findMessage('key'), taskId(1));
    assertSame(await store.heads([taskId(2), taskId(3)]), [headOf(2)]);
    assertSame([await wholeLog(store, 3), await store.webhooks(taskId(3))], [[], []]);
  },

  async 'of batches that race for the same versions in different orders, one wins each'(store) {
    const tasks = range(20);
    await append(store, ...tasks.map((n) => creating(n)));
    for (const version of [1, 2, 3, 4, 5]) {
      const winners = await Promise.all(
        range(6).map(async (writer) => {
          const order = writer % 2 ? tasks.toReversed() : tasks;
          const results = await append(store, ...order.map((n) => adding(n, version, writer)));
          return order.filter((_, index) => results[index] !== 'conflict').map((n) => [n, entry(writer)]);
        }),
      );
      const stored = await Promise.all(
        tasks.map(async (n) => [n, ...(await store.read(taskId(n), version, 1e6))]),
      );
      assertSameSet(winners.flat(), stored);
    }
  },

  async 'of batches that race for the same message keys in different orders, one wins each'(store) {
    let expected = 0;
    for (const [round, size] of [20, 20, 20, 200].entries()) {
      const keys = range(size).map((n) => `key-${round}-${n}`);
      const winners = await Promise.all(
        range(4).map(async (writer) => {
          const order = (writer % 2 ? keys.toReversed() : keys).slice(0, writer === 3 ? 10 : size);
          const writes = order.map((messageKey, n) =>
            creating(round * 1e4 + writer * 1e3 + n, {}, { messageKey }),
          );
          const results = await append(store, ...writes);
          return writes.filter((_, index) => results[index] !== 'duplicate').map((write) => write.taskId);
        }),
      );
      const found: unknown[] = [];
      for (const key of keys) found.push(await store.findMessage(key));
      assertSameSet(winners.flat(), found);
      expected += size;
    }
    assertSame(await store.count({}), [{ skill: { id: 'score', version: 1 }, count: expected }]);
  },

  async 'of cancels that race, one wins'(store) {
    await append(store, creating(1));
    const cancel = adding(1, 'unfinished', 'cancel', { state: 'TASK_STATE_CANCELED' });
    const results = await Promise.all(range(4).map(() => append(store, cancel)));
    assertSameSet(results.flat(), [2, 'conflict', 'conflict', 'conflict']);
  },

  async 'removing a task takes its log, message keys and webhooks, and no other task'(store) {
    const whole = (n: number) =>
      creating(n, { dueAt: T0 }, { messageKey: `key-${n}`, webhook: webhookOf(n, 'hook') });
    await append(store, whole(1), { ...adding(1, 1, 'answer'), messageKey: 'answer' }, whole(2));
    await store.remove([taskId(1), taskId(9)]);
    await store.remove([]);

    assertSame(
      [await store.heads([taskId(1)]), await wholeLog(store, 1), await store.webhooks(taskId(1))],
      [[], [], []],
    );
    assertSame([await store.findMessage('key-1'), await store.findMessage('answer')], [undefined, undefined]);
    assertSame(await store.list({}, { limit: 10 }), [headOf(2, { dueAt: T0 })]);
    assertSame(await store.overdue(['sales'], T0, 10), [headOf(2, { dueAt: T0 })]);
    assertSame(await store.overdueWebhooks(['sales'], T0, 10), [webhookOf(2, 'hook')]);
    assertSame(await append(store, adding(1, 2, 'late'), creating(3, {}, { messageKey: 'key-1' })), [
      'conflict',
      1,
    ]);
  },
};

import assert from 'node:assert/strict';
import {
  append,
  assertSame,
  assertSameSet,
  creating,
  entry,
  headOf,
  ODD_TEXTS,
  range,
  T0,
  taskId,
  wholeLog,
  type StoreTests,
} from './fixtures.js';

export const READING: StoreTests = {
  async 'a read starts after any version, also in the middle of a write'(store) {
    const entries = range(7).map(entry);
    await append(store, creating(1, {}, { entries: entries.slice(0, 4) }), creating(2));
    await append(store, { taskId: taskId(1), after: 4, entries: entries.slice(4) });
    for (const after of range(9)) assertSame(await store.read(taskId(1), after, 1e6), entries.slice(after));
    assertSame(await wholeLog(store, 3), []);
  },

  async 'a long log comes back whole, and a read stops short of the end only once it has maxBytes'(store) {
    const entries = range(6000).map((n) => entry(`${n} ${'é'.repeat(n % 1000 === 999 ? 100_000 : n % 50)}`));
    await append(
      store,
      creating(1, {}, { entries: entries.slice(0, 4800) }),
      ...entries.slice(4800).map((text, n) => ({ taskId: taskId(1), after: 4800 + n, entries: [text] })),
    );
    for (const maxBytes of [7000, 100_000, 2 ** 30]) {
      const found: string[] = [];
      while (found.length < entries.length) {
        const page = await store.read(taskId(1), found.length, maxBytes);
        found.push(...page);
        const enough = Buffer.byteLength(page.join('')) >= maxBytes || found.length >= entries.length;
        assert.ok(enough, `A read of ${maxBytes} bytes stopped early, at entry ${found.length}.`);
      }
      assertSame(found, entries);
    }
  },

  async 'an entry larger than maxBytes is still given'(store) {
    const large = entry('x'.repeat(3_000_000));
    await append(store, creating(1, {}, { entries: [large, entry('next')] }));
    const [first] = await store.read(taskId(1), 0, 1);
    assert.ok(first === large, 'The large entry did not come back as it was written.');
  },

  async 'entries come back as the same text, not merely as equal JSON'(store) {
    const entries = [
      ...ODD_TEXTS.map(entry),
      '{"b": 1.0, "a":1e400,"a":12345678901234567890}',
      '"\u2028"',
      'null',
    ];
    await append(store, creating(1, {}, { entries }));
    assertSame(await wholeLog(store, 1), entries);
  },

  async 'any text is a context id or a caller id, and no two are confused'(store) {
    const fields = ODD_TEXTS.map((text) => ({ contextId: text, callerId: text }));
    await append(store, ...fields.map((ids, n) => creating(n, ids)));
    for (const [n, ids] of fields.entries()) {
      assertSame(await store.list({ contextId: ids.contextId }, { limit: 10 }), [headOf(n, ids)]);
      assertSame(await store.list({ callerId: ids.callerId }, { limit: 10 }), [headOf(n, ids)]);
    }
    assertSame(await store.list({ callerId: null }, { limit: 10 }), []);
  },

  async 'an id that is no UUID is an unknown task, not an error'(store) {
    await append(store, creating(1));
    assertSame(await store.heads(ODD_TEXTS), []);
    for (const id of ODD_TEXTS) {
      assertSame([await store.read(id, 0, 1e6), await store.webhooks(id)], [[], []]);
      assertSame(await store.list({}, { limit: 1, after: { updatedAt: T0, id: `/${id}` } }), []);
    }
  },

  async 'the heads of very many tasks can be asked for at once'(store) {
    await append(store, creating(1), creating(69_999));
    assertSameSet(await store.heads(range(70_000).map(taskId)), [headOf(1), headOf(69_999)]);
    assertSame(await store.heads([]), []);
  },
};

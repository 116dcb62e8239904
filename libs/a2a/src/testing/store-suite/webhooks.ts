import assert from 'node:assert/strict';
import {
  adding,
  append,
  assertSame,
  assertSameSet,
  creating,
  ODD_TEXTS,
  range,
  T0,
  taskId,
  webhookOf,
  type StoreTests,
} from './fixtures.js';

const PROGRESS = { cursor: 1, notes: '{"attempt":2}', dueAt: T0 + 500, lease: 'second' };

export const WEBHOOKS: StoreTests = {
  async 'every write reports a webhook, whether it came with a write or by itself'(store) {
    await append(store, creating(2), creating(3));
    await store.saveWebhook(webhookOf(3, 'hook'));
    const results = await store.append([
      creating(1, {}, { webhook: webhookOf(1, 'hook') }),
      { ...adding(2, 1, 'answer'), webhook: webhookOf(2, 'hook') },
      adding(1, 1, 'next'),
      adding(2, 2, 'next'),
      adding(3, 'unfinished', 'next'),
    ]);
    assertSame(
      results,
      [1, 2, 2, 3, 2].map((version) => ({ outcome: 'written', version, hasWebhooks: true })),
    );
    for (const n of [1, 2, 3]) assertSame(await store.webhooks(taskId(n)), [webhookOf(n, 'hook')]);
  },

  async 'saving a webhook again replaces its config and keeps its progress'(store) {
    await append(store, creating(1, {}, { webhook: webhookOf(1, 'hook', PROGRESS) }));
    await store.saveWebhook(webhookOf(1, 'hook', { config: '"saved"' }));
    assertSame(await store.webhooks(taskId(1)), [webhookOf(1, 'hook', { ...PROGRESS, config: '"saved"' })]);
    await append(store, {
      ...adding(1, 1, 'answer'),
      webhook: webhookOf(1, 'hook', { config: '"written"' }),
    });
    assertSame(await store.webhooks(taskId(1)), [webhookOf(1, 'hook', { ...PROGRESS, config: '"written"' })]);
  },

  async 'a webhook for a task that is gone is not kept'(store) {
    await store.saveWebhook(webhookOf(1, 'hook'));
    assertSame(await store.webhooks(taskId(1)), []);
  },

  async 'of deliverers that race with the same lease, one advances the webhook'(store) {
    const webhook = webhookOf(1, 'hook');
    await append(store, creating(1, {}, { webhook }), creating(2, {}, { webhook: webhookOf(2, 'hook') }));
    const won = await Promise.all(
      range(5).map((n) => store.advanceWebhook(webhook, { ...PROGRESS, lease: `${n}` })),
    );
    assertSameSet(won, [true, false, false, false, false]);
    assertSame(await store.webhooks(taskId(1)), [{ ...webhook, ...PROGRESS, lease: `${won.indexOf(true)}` }]);
    assertSame(await store.webhooks(taskId(2)), [webhookOf(2, 'hook')]);
  },

  async 'a deleted webhook cannot be advanced'(store) {
    await append(store, ...[1, 2].map((n) => creating(n, {}, { webhook: webhookOf(n, 'hook') })));
    await store.deleteWebhook(taskId(1), 'hook');
    await store.deleteWebhook(taskId(1), 'hook');
    assert.equal(await store.advanceWebhook(webhookOf(1, 'hook'), PROGRESS), false);
    assertSame(await store.overdueWebhooks(['sales'], T0 + 1000, 10), [webhookOf(2, 'hook')]);
  },

  async 'any text is a webhook id, and no two are confused'(store) {
    await append(store, creating(1));
    for (const id of ODD_TEXTS) await store.saveWebhook(webhookOf(1, id));
    const expected = [];
    for (const [n, id] of ODD_TEXTS.entries()) {
      if (n % 3 === 0) await store.deleteWebhook(taskId(1), id);
      else if (n % 3 === 1) expected.push(webhookOf(1, id));
      else {
        assert.equal(await store.advanceWebhook(webhookOf(1, id), PROGRESS), true);
        expected.push(webhookOf(1, id, PROGRESS));
      }
    }
    assertSameSet(await store.webhooks(taskId(1)), expected);
  },

  async 'overdue webhooks are those of the given agents that are behind and due, the earliest first'(store) {
    await append(store, creating(1), creating(2, { agentId: 'crm' }));
    const due = webhookOf(1, 'due');
    const earlier = webhookOf(1, 'earlier', { dueAt: T0 - 1 });
    const caughtUp = webhookOf(1, 'caught up', { cursor: 1, dueAt: 0 });
    const others = [webhookOf(1, 'later', { dueAt: T0 + 1 }), webhookOf(1, 'over', { dueAt: null })];
    for (const webhook of [due, earlier, caughtUp, ...others, webhookOf(2, 'other agent', { dueAt: 1 })]) {
      await store.saveWebhook(webhook);
    }
    assertSame(await store.overdueWebhooks(['sales'], T0, 10), [earlier, due]);

    await append(store, adding(1, 1, 'more'));
    assertSame(await store.overdueWebhooks(['sales'], T0, 2), [caughtUp, earlier]);

    await store.advanceWebhook(caughtUp, { ...PROGRESS, cursor: 2, dueAt: 0 });
    await store.advanceWebhook(earlier, { ...PROGRESS, dueAt: null });
    assertSame(await store.overdueWebhooks(['sales'], T0, 10), [due]);
  },

  async 'a webhook that is saved during a write does not miss it'(store) {
    const tasks = range(30);
    await append(store, ...tasks.map((n) => creating(n)));
    const webhooks = tasks.map((n) => webhookOf(n, 'hook', { cursor: 1 }));
    for (const n of tasks)
      await Promise.all([store.saveWebhook(webhooks[n]!), append(store, adding(n, 1, 'more'))]);
    assertSameSet(await store.overdueWebhooks(['sales'], T0, 100), webhooks);
  },
};

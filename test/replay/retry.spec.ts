import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ConflictException, NotFoundException } from '@nestjs/common';
import { diskStorage, isRunOver, TaskFailedException, type StepRun, type TaskContext } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { sqliteStore } from 'nest-a2a/sqlite';
import { advanceTime } from 'nest-a2a/testing';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { gate, skillApp } from '../support/skill-app.js';

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-retry-'));
const storage = diskStorage({ directory });
const agent = handlerApp({ identify: () => ({ id: 'ada' }), files: { storage, inlineBytes: 4 } });
afterAll(() => rmSync(directory, { recursive: true }));

const retried = async (id: string) => agent.ended((await agent.tasks.retry(id)).task.id);

it('makes one new task, which does only the failed step again, with its key', async () => {
  const worked: string[][] = [];
  let isDown = true;
  const step = (task: TaskContext, name: string, fails: boolean, more?: () => unknown) =>
    task.step(
      name,
      async ({ idempotencyKey }) => {
        worked.push([name, idempotencyKey]);
        await more?.();
        if (fails) throw new Error(`No ${name}.`);
      },
      { attempts: 1 },
    );
  const id = await agent.untilItWaits(async (task) => {
    await task.emit('Begun.', { id: 'note' });
    await step(task, 'card', isDown).catch(() => undefined);
    await step(task, 'voucher', false, () =>
      task.emit({ files: [{ name: 'v.txt', bytes: Buffer.from('voucher 7') }] }),
    );
    const words = [await task.ask('Send it?'), (await task.waitFor('packed')) as string];
    await step(task, 'ship', isDown);
    return words.join(' ');
  });
  await agent.tasks.notify(id, 'packed', 'boxed');
  const failed = await agent.send('yes', { taskId: id });
  isDown = false;

  const states: string[] = [];
  const listening = agent.tasks.events$.subscribe((event) =>
    states.push((event.task ?? event.statusUpdate)?.status.state ?? ''),
  );
  const by = { id: 'operator' };
  const [first, second] = await Promise.all([agent.tasks.retry(id, { by }), agent.tasks.retry(id, { by })]);
  const done = await agent.ended(first.task.id);
  listening.unsubscribe();
  expect([second.task.id, (await agent.tasks.retry(id)).task.id]).toEqual([done.id, done.id]);
  expect([said(done), done.contextId]).toEqual(['yes boxed', failed.contextId]);
  expect(worked.map(([name]) => name)).toEqual(['card', 'voucher', 'ship', 'ship']);
  expect(worked[3]).toEqual(worked[2]);
  expect(states).not.toContain('TASK_STATE_INPUT_REQUIRED');
  expect(done.history!.map(({ taskId, parts }) => [taskId, parts])).toEqual(
    failed.history!.map(({ parts }) => [done.id, parts]),
  );
  expect(await agent.record(done.id)).toMatchObject({ retryOf: id, caller: { id: 'ada' } });
  expect(await agent.record(id)).toMatchObject({
    retriedAs: done.id,
    actions: [{ action: 'retried', by }],
    task: failed,
  });

  await storage.remove(id);
  expect(done.artifacts!.map(({ artifactId }) => artifactId)).toEqual(['note', 'file-0', 'response']);
  expect(await (await fetch(done.artifacts![1]!.parts[0]!.url!)).text()).toBe('voucher 7');
});

it('leaves no copies of files behind when there is no room for the retry', async () => {
  const own = join(directory, 'full');
  const files = { storage: diskStorage({ directory: own }), inlineBytes: 4 };
  const full = await startHandlerApp({ files, limits: { runningTasks: 1 } });
  const { id } = await full.run(async (task) => {
    await task.step('voucher', () =>
      task.emit({ files: [{ name: 'v.txt', bytes: Buffer.from('voucher 7') }] }),
    );
    throw new TaskFailedException('Down.');
  });
  const busy = await full.launch((task) => once(task.signal, 'abort'));
  await expect(full.tasks.retry(id)).rejects.toThrow('limits.runningTasks');
  await full.tasks.cancel(busy);
  await full.tasks.erase({ id });
  await full.close();
  expect(readdirSync(join(own, 'tasks'))).toEqual([]);
});

it('keeps the first keys through a retry of a retry', async () => {
  const keys: string[] = [];
  const failed = await agent.run((task) =>
    task.step('pay', ({ idempotencyKey }) =>
      keys.push(idempotencyKey) < 3 ? Promise.reject(new Error('Down.')) : 'paid',
    ),
  );
  expect(said(await retried((await retried(failed.id)).id))).toBe('paid');
  expect([keys.length, new Set(keys).size]).toEqual([3, 1]);
});

it('does a step again whose failure the handler put in its own words', async () => {
  let attempts = 0;
  const pay = () => (++attempts < 2 ? Promise.reject(new Error('Down.')) : 'paid');
  const failed = await agent.run((task) =>
    task
      .step('pay', pay, { attempts: 1 })
      .catch(() => Promise.reject(new TaskFailedException('The bank is down.'))),
  );
  expect(said(await retried(failed.id))).toBe('paid');
});

it('waits again where a time-out was the end', async () => {
  const id = await agent.untilItWaits(async (task) => {
    const answer = await task.ask('Approve?', { timeoutMs: DAY });
    return answer ?? Promise.reject(new TaskFailedException('Nobody approved.'));
  });
  await advanceTime(agent.app, DAY);
  const asking = await retried(id);
  expect(said(await agent.send('yes', { taskId: asking.id }))).toBe('yes');
});

it('starts afresh only the children that did not complete', async () => {
  const started: string[] = [];
  const other = await skillApp((_, { name }) =>
    started.push(name) === 2 ? Promise.reject(new TaskFailedException('Down.')) : name,
  );
  const client = connectAgent({ url: other.url, name: 'stock' });
  const failed = await agent.run(async (parent) => {
    const words = [];
    for (const name of ['pick', 'pack'])
      words.push(
        ((await client.call({ id: 'work', version: 1 } as any, { data: { name } } as any, { parent })) as any)
          .text,
      );
    return words.join(' ');
  });
  expect((await agent.record(failed.id)).steps!.map(({ name }) => name)).toEqual([
    'call stock',
    'wait for stock',
    'call stock',
    'wait for stock',
  ]);
  expect([said(await retried(failed.id)), started]).toEqual(['pick pack', ['pick', 'pack', 'pack']]);
  await other.app.close();
});

describe('a child whose end the failed task did not see', () => {
  /** The task is failed by a sibling while its child works. `failures` counts that one and those of a later step. */
  async function setUp(child: (task: TaskContext, call: number) => unknown, failures = 1) {
    const childIds: string[] = [];
    const other = await skillApp((task) => child(task, childIds.push(task.id)));
    let isDown = true;
    const client = connectAgent({ url: other.url, name: `bank ${randomUUID()}` });
    const id = await agent.untilItWaits(async (parent) => {
      const lookUp = () => (isDown ? Promise.reject(new Error('The look-up is down.')) : 1);
      const [reply] = await Promise.all([
        client.send({ data: {} }, { parent, suspend: true }),
        parent.waitFor('go').then(() => parent.step('look up', lookUp)),
      ]);
      await parent.step('ship', () => (--failures > 0 ? Promise.reject(new Error('Down.')) : 1));
      return reply.text;
    });
    const failed = async () => {
      await agent.tasks.notify(id, 'go');
      expect((await agent.ended(id)).status.state).toBe('TASK_STATE_FAILED');
      isDown = false;
      return id;
    };
    return { other, childIds, failed };
  }

  it('is not called again if it completed', async () => {
    const paying = gate();
    const { other, childIds, failed } = await setUp((task) =>
      task.step('pay', () => paying.then(() => 'paid'), { commit: true }),
    );
    const retry = await agent.tasks.retry(await failed());
    paying.open();
    expect([said(await agent.ended(retry.task.id)), childIds.length]).toEqual(['paid', 1]);
    await other.app.close();
  });

  it('is called once more if it did not, however often the task is retried', async () => {
    const { other, childIds, failed } = await setUp((_, call) => (call === 1 ? gate() : 'paid'), 2);
    const first = await retried(await failed());
    expect(first.status.state).toBe('TASK_STATE_FAILED');
    expect([said(await retried(first.id)), childIds.length]).toEqual(['paid', 2]);
    await other.app.close();
  });

  it('is not called again where the handler gave it up for another step, however often the task is retried', async () => {
    const called = gate();
    let calls = 0;
    const other = await skillApp((task) => (calls++, called.open(), once(task.signal, 'abort')));
    const client = connectAgent({ url: other.url, name: 'slow bank' });
    const impatience = new AbortController();
    void called.then(() => impatience.abort());
    let failures = 2;
    const failed = await agent.run(async (parent) => {
      const signal = failures === 2 ? impatience.signal : undefined;
      const paid = await client
        .call({ id: 'work', version: 1 } as any, { data: {} } as any, { parent, signal })
        .catch(() => parent.step('voucher', () => 'voucher'));
      return failures-- > 0 ? Promise.reject(new Error('Down.')) : paid;
    });
    expect([said(await retried((await retried(failed.id)).id)), calls]).toEqual(['voucher', 1]);
    await other.app.close();
  });
});

describe('what the handler went on from stays, though the step that followed has no record', () => {
  type Setback = (task: TaskContext, isDown: boolean, done: string[]) => Promise<unknown>;
  const card: Setback = (task, isDown, done) =>
    task.step('card', () => (isDown ? Promise.reject(new Error('Declined.')) : done.push('charged')), {
      attempts: 1,
    });
  let peer: Awaited<ReturnType<typeof skillApp>>;
  beforeAll(async () => {
    peer = await skillApp((_, { isDown }) =>
      isDown ? Promise.reject(new TaskFailedException('Down.')) : 'ok',
    );
  });
  afterAll(() => peer.app.close());

  /** The voucher's first attempt has its effect, and then does what `first` does. */
  function payment(setback: Setback, first: (signal: AbortSignal) => Promise<unknown>) {
    const done: string[] = [];
    const handler = (task: TaskContext) =>
      setback(task, done.length === 0, done).then(
        () => 'paid',
        (error: unknown) =>
          isRunOver(error)
            ? Promise.reject(error)
            : task.step('voucher', ({ signal }) => (done.push('voucher') === 1 ? first(signal) : 'voucher')),
      );
    return { done, handler };
  }
  const forEver = () => new Promise(() => {});

  it.each<[string, Setback]>([
    ['a failed step', card],
    [
      'a time-out',
      async (task, isDown) =>
        (await task.waitFor('paid', { timeoutMs: isDown ? 1 : DAY })) ?? Promise.reject(new Error('Late.')),
    ],
    [
      'a failed child',
      (parent, isDown) =>
        connectAgent({ url: peer.url, name: 'bank' }).call(
          { id: 'work', version: 1 } as any,
          { data: { isDown } } as any,
          { parent, key: 'pay' },
        ),
    ],
  ])('%s, and then a shutdown', async (_, setback) => {
    const path = join(mkdtempSync(join(directory, 'db-')), 'tasks.sqlite');
    const start = () =>
      startHandlerApp({ store: sqliteStore({ path }), shutdownGraceMs: 0 }, { restarts: 0 });
    const { done, handler } = payment(setback, forEver);
    const first = await start();
    const id = await first.launch(handler);
    await eventually(() => expect(done).toEqual(['voucher']));
    await first.close();

    const second = await start();
    const retry = await second.ended((await second.tasks.retry(id)).task.id);
    await second.close();
    expect([said(retry), done]).toEqual(['voucher', ['voucher', 'voucher']]);
  });

  it("a failed step, and then one of the library's exceptions", async () => {
    const { done, handler } = payment(card, () => Promise.reject(new TaskFailedException('No mail.')));
    expect([said(await retried((await agent.run(handler)).id)), done]).toEqual([
      'voucher',
      ['voucher', 'voucher'],
    ]);
  });

  it('a failed step, and then the failure of a parallel branch', async () => {
    const begun = gate();
    const { done, handler } = payment(card, async (signal) => {
      begun.open();
      await once(signal, 'abort');
    });
    const ship = () => (done.length === 0 ? begun.then(() => Promise.reject(new Error('Down.'))) : 'shipped');
    const failed = await agent.run(async (task) =>
      (await Promise.all([task.step('ship', ship), handler(task)])).join(),
    );
    expect([said(await retried(failed.id)), done]).toEqual(['shipped,voucher', ['voucher', 'voucher']]);
  });
});

it('does all the steps again that failed together', async () => {
  let isDown = true;
  const pay = (who: string) => (isDown ? Promise.reject(new Error('Down.')) : who);
  const failed = await agent.run(async (task) => {
    const all = ['ann', 'bob', 'cy'].map((who) =>
      task.step(who, () => pay(who), { attempts: 2, backoffMs: 1 }),
    );
    await Promise.allSettled(all);
    return (await Promise.all(all)).join();
  });
  isDown = false;
  expect(said(await retried(failed.id))).toBe('ann,bob,cy');
});

it('is refused where other steps began after the failure, unless it is forced', async () => {
  const done: string[] = [];
  let isDown = true;
  const failed = await agent.run(async (task) => {
    await task.step('charge', () => done.push('charged'));
    try {
      return await task.step('ship', () => (isDown ? Promise.reject(new Error('Down.')) : 'shipped'));
    } catch (error) {
      await task.step('refund', () => done.push('refunded'));
      throw error;
    }
  });
  isDown = false;
  await expect(agent.tasks.retry(failed.id)).rejects.toThrow('"refund" began after "ship" had failed');
  const forced = await agent.tasks.retry(failed.id, { force: true });
  expect([said(await agent.ended(forced.task.id)), done]).toEqual(['shipped', ['charged', 'refunded']]);
});

it('completes a forced retry without the commit that followed the failure', async () => {
  let isDown = true;
  const failed = await agent.run(async (task) => {
    try {
      return await task.step('ship', () => (isDown ? Promise.reject(new Error('Down.')) : 'shipped'));
    } catch (error) {
      await task.step('pay for the delay', () => 500, { commit: true });
      throw error;
    }
  });
  isDown = false;
  const forced = await agent.tasks.retry(failed.id, { force: true });
  expect(said(await agent.ended(forced.task.id))).toBe('shipped');
});

it('does undone steps again with new keys, keeps the answer, and takes an event for the old id', async () => {
  const done: string[] = [];
  const keys: Record<string, string[]> = { hold: [], pay: [] };
  const { id } = await agent.run(async (task) => {
    const undo = (hold: number) => setTimeout(50).then(() => done.push(`released ${hold}`));
    const hold = await task.step(
      'hold',
      ({ idempotencyKey }) => done.push(`held ${keys.hold!.push(idempotencyKey)}`),
      { undo },
    );
    const answer = await task.ask('Refund?');
    const pay = ({ idempotencyKey }: StepRun) =>
      keys.pay!.push(idempotencyKey) < 2 ? Promise.reject(new Error('Down.')) : 1;
    await task.step('pay', pay, { commit: true });
    return `${hold} ${answer} ${(await task.waitFor('settled')) as string}`;
  });
  await agent.send('yes', { taskId: id });
  const retry = (await agent.tasks.retry(id)).task.id;
  await agent.waiting(retry);
  await agent.tasks.notify(id, 'settled', 'ok', { key: 'a' });
  expect([said(await agent.ended(retry)), done]).toEqual(['3 yes ok', ['held 1', 'released 1', 'held 2']]);
  expect([new Set(keys.hold).size, new Set(keys.pay).size]).toEqual([2, 1]);
  await expect(agent.tasks.notify(retry, 'settled', 'ok', { key: 'a' })).resolves.toBeUndefined();
});

it('is refused for a task that has not failed, or whose undo has not succeeded', async () => {
  const undo = () => Promise.reject(new Error('Away.'));
  const { id } = await agent.run((task) =>
    task.step('hold', () => 1, { undo }).then(() => Promise.reject(new Error('No.'))),
  );
  await advanceTime(agent.app, DAY);
  await expect(agent.tasks.retry(id)).rejects.toThrow('The undo of "hold" did not succeed');
  await expect(agent.tasks.retry((await agent.run(() => 'done')).id)).rejects.toBeInstanceOf(
    ConflictException,
  );
  await expect(agent.tasks.retry('nothing')).rejects.toBeInstanceOf(NotFoundException);
});

describe('after a charge that has been undone', () => {
  type Check = (task: TaskContext, charge: string) => Promise<unknown>;

  async function failAfter(check: Check) {
    const ledger: string[] = [];
    const bank = { isDown: true };
    const id = await agent.launch(async (task) => {
      const charge = await task.step('charge', () => `ch_${ledger.push('charged')}`, {
        undo: () => ledger.push('refunded'),
      });
      await check(task, charge);
      await task.step('pay', () => (bank.isDown ? Promise.reject(new Error('Down.')) : ledger.push('paid')));
    });
    await agent.tasks.notify(id, 'succeeded').catch(() => undefined);
    await eventually(() => expect(ledger).toContain('refunded'));
    bank.isDown = false;
    return { id, ledger };
  }

  it.each<[string, Check]>([
    ['an event', (task) => task.waitFor('succeeded')],
    ['a result', (task, charge) => task.step('succeeded', () => ({ charge, ok: true }))],
    ['a step with no result', (task) => task.step('succeeded', () => undefined)],
    ['a step that takes its key', (task) => task.step('succeeded', (_step) => 'ok')],
  ])('does not take %s about the old one for the new, unless forced', async (_, check) => {
    const { id, ledger } = await failAfter(check);
    await expect(agent.tasks.retry(id)).rejects.toThrow('"succeeded" may be about the work of "charge"');
    expect(ledger).toEqual(['charged', 'refunded']);
    await agent.ended((await agent.tasks.retry(id, { force: true })).task.id);
    expect(ledger).toEqual(['charged', 'refunded', 'charged', 'paid']);
  });

  it('keeps a later result that does not name it', async () => {
    const { id, ledger } = await failAfter((task) => task.step('mail', () => 'mail_1'));
    await retried(id);
    expect(ledger).toEqual(['charged', 'refunded', 'charged', 'paid']);
  });
});

it('keeps the failed task, and so the key of its start, for as long as it is kept itself', async () => {
  const app = await startHandlerApp({ retention: { finishedMs: 300 } });
  const isKept = async (id: string) => (await app.tasks.get(id)) !== undefined;
  const pay = jest.fn().mockRejectedValueOnce(new Error('Down.'));
  const { id } = await app.run((task) => task.step('pay', pay).then(() => task.waitFor('settled')));
  await app.tasks.retry(id);
  const later = await app.run(() => 'Done.');
  await eventually(async () => expect(await isKept(later.id)).toBe(false));
  expect(await isKept(id)).toBe(true);
  await app.tasks.notify(id, 'settled');
  await eventually(async () => expect(await isKept(id)).toBe(false));
  await app.close();
});

it('is not made a second time once the first has been erased', async () => {
  const pay = jest.fn().mockRejectedValueOnce(new Error('Down.'));
  const { id } = await agent.run((task) => task.step('pay', pay));
  const retry = await agent.ended((await agent.tasks.retry(id)).task.id);
  await agent.tasks.erase({ id: retry.id });
  await expect(agent.tasks.retry(id)).rejects.toThrow('has been retried');
  expect(pay).toHaveBeenCalledTimes(2);
});

it('does not run a handler again that was cut short with no step on record, unless forced', async () => {
  const app = await startHandlerApp({}, { timeoutMs: 20 });
  let paid = 0;
  const { id } = await app.run(() => ((paid += 1) === 1 ? gate() : 'paid'));
  await expect(app.tasks.retry(id)).rejects.toThrow('its work may be done');
  expect(paid).toBe(1);
  await app.ended((await app.tasks.retry(id, { force: true })).task.id);
  await app.close();
  expect(paid).toBe(2);
});

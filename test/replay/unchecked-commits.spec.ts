import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  AuthRequiredException,
  TextPart,
  type StepFailedError,
  type StepRun,
  type TaskContext,
} from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { startApp } from '../support/app.js';
import { DAY, handlerApp, said } from '../support/handler-app.js';
import { loopbackServer } from '../support/loopback-server.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
const answers = (status: number) => () => Promise.reject(Object.assign(new Error('No.'), { status }));
const card = (task: TaskContext, status = 504) => task.step('card', answers(status), { commit: true });
const settled = async (handler: (task: TaskContext) => unknown) =>
  agent.tasks.wait(await agent.launch(handler));

type Fallback = (task: TaskContext, pay: () => Promise<unknown>, voucher: () => void) => Promise<unknown>;

describe.each<[string, Fallback]>([
  ['pays another way', (task, pay, voucher) => pay().catch(() => task.step('voucher', voucher))],
  ['says that nothing was paid', (_, pay) => pay().catch(() => 'Not paid.')],
  ['asks what to do', (task, pay) => pay().catch(() => task.ask('Try another card?'))],
  ['only logs the error', (_, pay) => pay().catch((error) => inspect(error) + JSON.stringify(error))],
  ['settles all', (_, pay) => Promise.allSettled([pay()]).then(() => 'Done.')],
  ['is inside a step', (task, pay) => task.step('checkout', () => pay().catch(() => 'Not paid.'))],
  [
    'is around a step',
    (task, pay, voucher) => task.step('checkout', pay).catch(() => task.step('voucher', voucher)),
  ],
])('a catch that %s', (_, fallback) => {
  it('is stuck after a commit that may be done, on every try, until an operator forces it on', async () => {
    const voucher = jest.fn();
    const { task, stuck } = await settled((task) => fallback(task, () => card(task), voucher));
    expect([stuck?.message, task.artifacts]).toEqual([
      expect.stringContaining('error.isUncertain'),
      undefined,
    ]);
    await advanceTime(agent.app, DAY);
    await expect(agent.tasks.resume(task.id)).rejects.toThrow('may be done');
    expect(voucher).not.toHaveBeenCalled();

    await agent.tasks.resume(task.id, { force: true });
    if ((await agent.tasks.wait(task.id)).question) await agent.tasks.answer(task.id, 'no');
    expect((await agent.ended(task.id)).status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('goes on after a commit that has failed for certain, or a step that is no commit', async () => {
    const declined = await settled((task) => fallback(task, () => card(task, 402), jest.fn()));
    const plain = await settled((task) => fallback(task, () => task.step('rates', answers(504)), jest.fn()));
    expect([declined.stuck, plain.stuck]).toEqual([undefined, undefined]);
  });
});

describe.each<[string, (task: TaskContext, pay: Promise<unknown>) => Promise<unknown>]>([
  ['a parallel step has failed', (task, pay) => Promise.all([pay, card(task, 402)]).catch(() => undefined)],
  ['it has lost a race', (task, pay) => Promise.race([pay, task.step('quick', () => 1)])],
])('a handler that ends without a commit, since %s,', (_, leave) => {
  it.each([['is under way'], ['waits for its next attempt']])(
    'is stuck, also on a rerun, where that %s',
    async (state) => {
      const returned = gate();
      const bank =
        state === 'is under way'
          ? () => returned.then(() => sleep(20))
          : jest.fn().mockImplementationOnce(answers(504));
      const work = ({ idempotencyKey }: StepRun) => bank(idempotencyKey);
      const { task, stuck } = await settled(async (task) => {
        await leave(task, task.step('transfer', work, { commit: true, attempts: 2, backoffMs: 60_000 }));
        returned.open();
        return 'Nothing was paid.';
      });
      expect(stuck?.message).toContain('without waiting for the step "transfer"');
      await advanceTime(agent.app, DAY);
      expect((await agent.record(task.id)).task.status.state).toBe('TASK_STATE_WORKING');
      await agent.tasks.resume(task.id, { force: true });
      expect(said(await agent.ended(task.id))).toBe('Nothing was paid.');
    },
  );
});

describe('a commit in a race', () => {
  const racing = (work: () => unknown, cheque: () => void, rival: (task: TaskContext) => Promise<unknown>) =>
    settled(async (task) => {
      const paying = task.step('transfer', work, { commit: true, attempts: 2, backoffMs: 60_000 });
      if ((await Promise.race([paying, rival(task)])) !== 'paid')
        await task.step('cheque', cheque, { commit: true });
      await task.step('fee', () => 1, { commit: true });
      return 'Paid.';
    });

  it.each<[string, () => unknown]>([
    ['is slow', () => sleep(200, 'paid')],
    ['will be tried again', jest.fn().mockImplementationOnce(answers(503))],
  ])('that it has lost, and that %s, lets no other begin', async (_, work) => {
    const cheque = jest.fn();
    const { task, stuck } = await racing(work, cheque, (task) => task.step('deadline', () => sleep(20)));
    expect(stuck?.message).toContain('came to the step "cheque" without waiting for the step "transfer"');
    await advanceTime(agent.app, DAY);
    expect(cheque).not.toHaveBeenCalled();
    await agent.tasks.cancel(task.id);
  });

  it('that it has won stops nothing', async () => {
    const { task } = await racing(
      () => 'paid',
      jest.fn(),
      (task) => task.sleep('deadline', DAY),
    );
    expect(said(task)).toBe('Paid.');
  });
});

it('stops a fallback after a step with an undo that is in doubt, unless the catch has looked', async () => {
  const voucher = jest.fn();
  const deposit = (task: TaskContext) => task.step('card', answers(504), { undo: () => undefined });
  const blind = await settled((task) => deposit(task).catch(() => task.step('voucher', voucher)));
  expect([blind.stuck?.message, voucher.mock.calls]).toEqual([expect.stringContaining('may be done'), []]);
  expect((await settled((task) => deposit(task).catch(() => 'Nothing was held.'))).stuck).toBeDefined();
  const careful = await agent.run((task) => deposit(task).catch((error) => `${error.isUncertain}`));
  expect(said(careful)).toBe('true');
});

it.each([
  [504, false, 1],
  [504, true, 3],
  [503, false, 3],
])('after a %i, a commit that takes its key: %s, has %i attempts', async (status, takesKey, attempts) => {
  const bank = jest.fn<Promise<never>, unknown[]>(answers(status));
  const work = takesKey ? (step: StepRun) => bank(step.idempotencyKey) : () => bank();
  await agent.run((task) => task.step('pay', work, { commit: true, attempts: 3, backoffMs: 1 }));
  expect(bank).toHaveBeenCalledTimes(attempts);
});

it.each([
  [{ force: true }, 2],
  [{ done: { pay: 'Paid.' } }, 1],
])(
  'is stuck before new credentials repeat a commit in doubt that takes no key, until %j',
  async (options, calls) => {
    const bank = jest.fn().mockImplementationOnce(answers(504)).mockReturnValue('Paid.');
    const { task, stuck } = await settled((own) =>
      own
        .step('pay', () => bank(), { commit: true })
        .catch(() => Promise.reject(new AuthRequiredException('Sign in.'))),
    );
    expect(stuck?.message).toContain('asks for credentials');
    await agent.tasks.resume(task.id, options);
    if ((await agent.tasks.wait(task.id)).question) await agent.send('done', { taskId: task.id });
    expect([said(await agent.ended(task.id)), bank.mock.calls.length]).toEqual(['Paid.', calls]);
  },
);

it.each<[string, (task: TaskContext, key: string) => string, boolean]>([
  ["the task's id", (task, key) => `${task.id}:${key}`, true],
  ['a prefix', (_, key) => `acme:${key}`, false],
])('needs force to retry a commit in doubt whose key is joined to %s', async (_, keyOf, isRefused) => {
  const bank = await loopbackServer((_, response) =>
    response.writeHead([504, 503, 200][bank.requests.length - 1]!).end(),
  );
  const { id } = await agent.run((task) => {
    const pay = async ({ idempotencyKey }: StepRun) => {
      const { ok } = await fetch(bank.url, { method: 'POST', headers: { key: keyOf(task, idempotencyKey) } });
      if (!ok) throw new Error('Not paid.');
    };
    return task.step('pay', pay, { commit: true, attempts: 2, backoffMs: 1 });
  });
  const refusal = await agent.tasks.retry(id).then(({ task }) => agent.ended(task.id).then(() => ''), String);
  await bank.close();
  expect([refusal.includes("the task's id"), bank.requests.length]).toEqual([isRefused, isRefused ? 2 : 3]);
});

describe('a commit that returns whether its requests went well', () => {
  it.each([
    [['POST /500'], true],
    [['POST /hang'], true],
    [['POST /abort'], true],
    [['POST /402'], false],
    [['POST /500', 'POST /200'], false],
    [['POST /500', 'GET /404'], false],
    [['POST /500', 'POST /409'], false],
    [['POST /504', 'POST /503', 'POST /429'], true],
    [['POST /504', 'POST /503', 'POST /200'], false],
    [['POST /200', 'POST /500'], false],
    [['GET /500'], false],
    [['POST /307/500'], true],
    [['POST /308/200'], false],
  ])('after %j is stuck: %s', async (requests, isStuck) => {
    const patience = new AbortController();
    const bank = await loopbackServer(({ url = '' }, response) =>
      url === '/abort'
        ? patience.abort(new Error('Too slow.'))
        : url !== '/hang' && response.writeHead(+url.slice(1, 4), { location: url.slice(4) }).end(),
    );
    const pay = async () => {
      for (const [method, path] of requests.map((one) => one.split(' '))) {
        const signal = path === '/hang' ? AbortSignal.timeout(500) : patience.signal;
        await fetch(new URL(path!, bank.url), { method, signal }).catch(() => undefined);
      }
      return { ok: false };
    };
    const { task, stuck } = await settled(
      async (own) => `${(await own.step('pay', pay, { commit: true })).ok}`,
    );
    await bank.close();
    expect(stuck?.message.includes('had broken down') ?? false).toBe(isStuck);
    if (isStuck) await agent.tasks.resume(task.id, { force: true });
    expect(said(await agent.ended(task.id))).toBe('false');
  });
});

describe.each([
  [500, true],
  [503, true],
  [402, true],
  [409, false],
])('work that ignores a %i', (status, hasFailed) => {
  let bank: Awaited<ReturnType<typeof loopbackServer>>;
  const post = ({ idempotencyKey }: StepRun) =>
    fetch(bank.url, { method: 'POST', headers: { idempotencyKey } }).then(() => undefined);
  beforeEach(async () => {
    bank = await loopbackServer((_, response) =>
      response.writeHead(bank.requests.length > 1 ? 200 : status).end(),
    );
  });
  afterEach(() => bank.close());

  it(`leaves its commit stuck: ${hasFailed}`, async () => {
    expect((await settled((task) => task.step('pay', post, { commit: true }))).stuck !== undefined).toBe(
      hasFailed,
    );
  });

  it(`leaves an undo that takes no key to an operator: ${hasFailed}`, async () => {
    const undo = () => fetch(bank.url, { method: 'POST' });
    const { id } = await agent.run((task) =>
      task.step('hold', () => 1, { undo }).then(() => task.ask('Sure?')),
    );
    await agent.tasks.cancel(id);
    await advanceTime(agent.app, 60_000);
    expect([(await agent.record(id)).steps![0]!.undo, bank.requests.length]).toEqual([
      hasFailed ? 'failed' : 'done',
      1,
    ]);
  });

  it(`has its undo tried again: ${hasFailed}`, async () => {
    const { id } = await agent.run((task) =>
      task.step('hold', () => 1, { undo: (_, step) => post(step) }).then(() => task.ask('Sure?')),
    );
    await agent.tasks.cancel(id);
    await advanceTime(agent.app, 60_000);
    expect([(await agent.record(id)).steps![0]!.undo, bank.requests.length]).toEqual([
      'done',
      hasFailed ? 2 : 1,
    ]);
  });
});

it('stops again for a step that a retry does afresh, though its first breakdown was forced past', async () => {
  const stock = await loopbackServer((_, response) => response.writeHead(500).end());
  let isDown = true;
  const { task } = await settled(async (task) => {
    const hold = () => fetch(stock.url, { method: 'POST' }).then(() => 'held');
    await task.step('hold', hold, { undo: () => undefined });
    await task.step('ship', () => (isDown ? answers(400)() : 'shipped'));
  });
  await agent.tasks.resume(task.id, { force: true });
  await agent.ended(task.id);
  isDown = false;
  const { id } = (await agent.tasks.retry(task.id)).task;
  const { stuck } = await agent.tasks.wait(id);
  await stock.close();
  expect([stuck?.message, stock.requests.length]).toEqual([expect.stringContaining('"hold" returned'), 2]);
  await agent.tasks.resume(id, { force: true });
  expect((await agent.ended(id)).status.state).toBe('TASK_STATE_COMPLETED');
});

it('does not send an added commit in doubt that takes no key again at each try of its stuck task', async () => {
  const bank = jest.fn(answers(504));
  let isDeployed = false;
  const { id } = await agent.run(async (task) => {
    if (isDeployed) await task.step('fee', () => bank(), { commit: true, added: true });
    await task.step('hold', () => 1);
    await task.ask('Sure?');
  });
  isDeployed = true;
  await agent.tasks.answer(id, 'yes');
  await agent.tasks.wait(id);
  await advanceTime(agent.app, 60_000);
  expect(bank).toHaveBeenCalledTimes(1);
});

it('names every commit that a force would go past, and takes the result of each that is found done', async () => {
  const names = Array.from({ length: 103 }, (_, n) => `pay ${n}`);
  const { task, stuck } = await settled(async (task) => {
    const all = await Promise.allSettled(
      names.map((name) => task.step(name, answers(504), { commit: true })),
    );
    return names.filter((_, n) => all[n]!.status === 'fulfilled').join();
  });
  const named = (message = '') => names.filter((name) => message.includes(`"${name}"`));
  expect(named(stuck?.message)).toEqual(names.slice(0, 100));

  await agent.tasks.resume(task.id, { done: { 'pay 1': null } });
  expect(named((await agent.tasks.wait(task.id)).stuck?.message)).toEqual(
    names.slice(0, 101).toSpliced(1, 1),
  );
  await agent.tasks.resume(task.id, { force: true });
  expect(named((await agent.tasks.wait(task.id)).stuck?.message)).toEqual(['pay 101', 'pay 102']);
  await agent.tasks.resume(task.id, { force: true, done: { 'pay 102': null } });
  expect(said(await agent.ended(task.id))).toBe('pay 1,pay 102');
});

it('still shows a commit in doubt on the record of a retry that has passed it over', async () => {
  let name = 'pay';
  const pay = ({ idempotencyKey }: { idempotencyKey: string }) => answers(504)().then(() => idempotencyKey);
  const { task } = await settled((task) => task.step(name, pay, { commit: true }));
  name = 'transfer';
  const { id } = (await agent.tasks.retry(task.id)).task;
  await agent.tasks.wait(id);
  await agent.tasks.resume(id);
  expect((await agent.tasks.wait(id)).steps).toMatchObject([{ name: 'pay', isUncertain: true }]);
});

it('heals once a deploy has the catch read isUncertain', async () => {
  let checks = false;
  const { task } = await settled((task) =>
    card(task).catch((error: StepFailedError) => (checks && error.isUncertain ? 'Pending.' : 'Not paid.')),
  );
  checks = true;
  await advanceTime(agent.app, DAY);
  expect(said(await agent.ended(task.id))).toBe('Pending.');
});

it('lets the error end the task, and lets further attempts be made', async () => {
  const failed = await settled((task) =>
    card(task).catch((error: Error) => Promise.reject(new Error(error.message))),
  );
  expect(failed.task.status.message).toMatchObject({ metadata: { mayBeDone: true } });

  const pay = jest.fn().mockImplementationOnce(answers(504)).mockReturnValue('Paid.');
  const again = await settled((task) =>
    task.step('checkout', () => task.step('card', pay, { commit: true }), { attempts: 2, backoffMs: 1 }),
  );
  expect(said(again.task)).toBe('Paid.');
});

it('tells the caller who cancels a handler with no signal that its work may be done', async () => {
  const [begun, done] = [gate(), gate()];
  @Controller()
  class Skills {
    @AgentSkill({ description: 'Pays.' })
    pay(@TextPart() _text: string) {
      begun.open();
      return done;
    }
  }
  const app = await startApp({ controllers: [Skills] });
  const { id } = await app.send('Pay', { configuration: { returnImmediately: true } });
  await begun;
  expect((await app.result('CancelTask', { id })).status).toMatchObject({
    state: 'TASK_STATE_CANCELED',
    message: { parts: [{ text: expect.stringContaining('may be done') }], metadata: { mayBeDone: true } },
  });
  done.open();
  await app.close();
});

it('takes no commit for the repeat of a plain step of its name, though a failure lies between them', async () => {
  const { task, stuck } = await settled(async (own) => {
    await own.step('bank', () => 'Quoted.');
    await own.step('mail', answers(400)).catch(() => undefined);
    return own.step('bank', () => 'Paid.', { commit: true });
  });
  expect([stuck?.message, said(task)]).toEqual([undefined, 'Paid.']);
});

it('stops a loop that starts over at its commit, though a plain step of that name has followed it', async () => {
  const bank = jest.fn();
  const { stuck } = await settled(async (own) => {
    for (let round = 0; round < 2; round++) {
      await own.step('bank', () => bank(), { commit: true });
      await own.step('bank', () => 'Confirmed.');
      await own.step('mail', answers(400)).catch(() => undefined);
    }
  });
  expect([stuck?.message, bank.mock.calls.length]).toEqual([expect.stringContaining('came again'), 1]);
});

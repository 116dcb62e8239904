import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConflictException } from '@nestjs/common';
import type { StepRun, TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { eventually } from '../support/eventually.js';
import { cancelStuck, DAY, handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();

interface Code {
  question: string;
  about?: object;
  key?: string;
  pay: string;
  top?(task: TaskContext): unknown;
}

/** Holds, asks, pays and waits for the bank, with code that a deploy can change. */
async function paidRefund(first: Partial<Code> = {}, app = agent) {
  const done: string[] = [];
  const code: Code = { question: 'Refund 10?', pay: 'pay', ...first };
  const { id } = await app.run(async (task) => {
    await code.top?.(task);
    await task.step('hold', () => done.push('held'), { undo: () => done.push('released') });
    await task.ask(code.question, { key: code.key, about: code.about });
    await task.step(code.pay, () => done.push('paid'));
    return task.waitFor('settled');
  });
  await app.tasks.answer(id, 'yes');
  await app.waiting(id);
  const deploy = async (change: Partial<Code>) => {
    Object.assign(code, change);
    await app.tasks.notify(id, 'settled', 'ok');
    return app.tasks.wait(id);
  };
  return { id, done, code, deploy };
}

describe('a rerun that differs', () => {
  it.concurrent.each<[string, Partial<Code>, Partial<Code>, RegExp]>([
    ['a reworded question', {}, { question: 'Pay 10?' }, /question "Refund 10\?".*question "Pay 10\?"/],
    [
      'a reworded question with a key',
      { key: 'ok' },
      { question: 'Pay 10?' },
      /question "Refund 10\?".*question "Pay 10\?"/,
    ],
    [
      'a question about something else',
      { about: { cents: 10 } },
      { about: { cents: 99 } },
      /"cents":10.*"cents":99/,
    ],
    ['a renamed step', {}, { pay: 'transfer' }, /step "pay".*step "transfer"/],
    [
      'a new step',
      {},
      { top: (task) => task.step('audit', () => 1) },
      /step "hold".*step "audit".*added: true/,
    ],
    ['an outage', {}, { top: () => Promise.reject(new Error('No database.')) }, /No database/],
  ])(
    'by %s is stuck with no new effect, and heals when that is taken back',
    async (_, first, change, message) => {
      const app = await startHandlerApp();
      const { id, done, code, deploy } = await paidRefund(first, app);
      const before = { top: undefined, ...code };
      const { stuck, task } = await deploy(change);
      expect([stuck?.message, task.status.state]).toEqual([
        expect.stringMatching(message),
        'TASK_STATE_WORKING',
      ]);
      expect(said(task)).toContain("waits for the agent's operators");
      expect((await app.tasks.list({ stuck: true })).records).toMatchObject([{ task: { id } }]);
      expect(app.logs.join()).toContain(stuck!.message);

      Object.assign(code, before);
      await advanceTime(app.app, 40 * DAY);
      expect([said(await app.get(id)), done, (await app.tasks.list({ stuck: true })).records]).toEqual([
        'ok',
        ['held', 'paid'],
        [],
      ]);
      await app.close();
    },
  );

  it('does not expire, and is tried again after a start-up', async () => {
    const store = sharedStore();
    const first = await startHandlerApp({ store });
    const { id, code, deploy } = await paidRefund({}, first);
    const { stuck } = await deploy({ pay: 'transfer' });
    await advanceTime(first.app, 100 * DAY);
    expect((await first.tasks.wait(id)).stuck?.since).toEqual(stuck!.since);
    await first.close();
    code.pay = 'pay';
    const second = await startHandlerApp({ store });
    await eventually(async () => expect(said(await second.get(id))).toBe('ok'));
    await second.close();
  });

  it('goes on as the code now is once it is resumed', async () => {
    const { id, done, deploy } = await paidRefund();
    await expect(agent.tasks.resume(id)).rejects.toBeInstanceOf(ConflictException);
    await deploy({ pay: 'transfer' });
    await agent.tasks.resume(id, { by: { id: 'ops' } });
    const { task, actions, stuck } = await agent.tasks.wait(id);
    expect([said(task), done, stuck]).toEqual(['ok', ['held', 'paid', 'paid'], undefined]);
    expect(actions!.at(-1)).toMatchObject({ action: 'resumed', by: { id: 'ops' } });
  });

  it('is stuck where one of two branches has a renamed step', async () => {
    let name = 'pay';
    const paid: string[] = [];
    const id = await agent.untilItWaits((task) =>
      Promise.all([
        task.step(name, () => paid.push(name)),
        task.step('slow', () => sleep(30)).then(() => task.waitFor('go')),
      ]),
    );
    name = 'transfer';
    await agent.tasks.notify(id, 'go');
    expect([(await agent.tasks.wait(id)).stuck?.message, paid]).toEqual([
      expect.stringContaining('"transfer"'),
      ['pay'],
    ]);
  });
});

describe('a rerun goes on', () => {
  it.each<[string, Partial<Code>, Partial<Code>]>([
    ['with a reworded question that has an about', { about: { cents: 10 } }, { question: 'Pay 10?' }],
    ['with a question that has been given an about', {}, { about: { cents: 10 } }],
    ['without an earlier step', { top: (task) => task.step('check', () => 1) }, { top: undefined }],
  ])('%s', async (_, first, change) => {
    const { done, deploy } = await paidRefund(first);
    expect([said((await deploy(change)).task), done]).toEqual(['ok', ['held', 'paid']]);
  });

  it('the new way where no step is on record, and has its output once', async () => {
    let event = 'paid';
    const id = await agent.untilItWaits(async (task) => {
      await task.emit({ data: 1 });
      await (event ? task.waitFor(event) : undefined);
    });
    event = '';
    await agent.tasks.notify(id, 'paid');
    expect((await agent.ended(id)).artifacts?.map(({ parts }) => parts[0]!.data)).toEqual([1]);
  });

  it('with an added step, which it does once, in passing', async () => {
    const audit = jest.fn(() => 'audited');
    let isNew = false;
    const { id } = await agent.run(async (task) => {
      await task.step('hold', () => 1);
      const words = [isNew && (await task.step('audit', audit, { added: true })), await task.ask('One?')];
      await task.step('pay', () => 1);
      return [...words, await task.ask('Two?')].join();
    });
    isNew = true;
    await agent.send('a', { taskId: id });
    expect([said(await agent.send('b', { taskId: id })), audit.mock.calls.length]).toEqual([
      'audited,a,b',
      1,
    ]);
  });

  it.each([[undefined], ['price']])(
    'by asking again where nothing has followed the answer (key: %s)',
    async (key) => {
      let price = 10;
      const { id } = await agent.run(async (task) => {
        await task.step('hold', () => 1);
        return `${await task.ask(`Pay ${price}?`, { key })} to ${price}`;
      });
      price = 99;
      expect(said(await agent.send('yes', { taskId: id }))).toBe('Pay 99?');
      expect(said(await agent.send('no', { taskId: id }))).toBe('no to 99');
    },
  );

  it('after a deploy that cut a step short, with a list that has lost its first rows', async () => {
    const store = sharedStore();
    const unpaid = new Set([1, 2, 3]);
    const hung = gate();
    let hangs = true;
    const first = await startHandlerApp({ store });
    const id = await first.launch(async (task) => {
      for (const row of await sleep(1, [...unpaid]))
        await task.step(`pay ${row}`, () =>
          hangs && row === 2 ? (hung.open(), gate()) : unpaid.delete(row),
        );
      return 'all paid';
    });
    await hung;
    await first.close();
    hangs = false;
    const second = await startHandlerApp({ store });
    expect([said(await second.ended(id)), [...unpaid]]).toEqual(['all paid', []]);
    await second.close();
  });
});

it.each([
  ['No, too much.', []],
  ['yes', ['paid']],
])(
  'with no step on record, passes over a question that a deploy removes, but not over a no: %s',
  async (answer, expected) => {
    const [code, done] = [{ asks: true }, [] as string[]];
    const id = await agent.untilItWaits(async (task) => {
      if (code.asks && (await task.ask('Pay?')) !== 'yes') return;
      await task.step('pay', () => done.push('paid'));
    });
    code.asks = false;
    await agent.tasks.answer(id, answer);
    const { stuck } = await agent.tasks.wait(id);
    expect([done, Boolean(stuck)]).toEqual([expected, expected.length === 0]);
  },
);

it.concurrent.each([
  [{ approved: true }, ['paid']],
  [{ approved: true, euros: 300 }, []],
  [{ decision: 'не ok' }, []],
  [{ decision: '❌ approve' }, []],
  [{ decision: 'fraud' }, []],
  [{ approved: null }, []],
  [{}, []],
])("passes over an approver's answer only if it is a plain yes: %j", async (data, expected) => {
  const [code, done] = [{ asks: true }, [] as string[]];
  const id = await agent.untilItWaits(async (task) => {
    if (code.asks) await task.ask('Pay 900?', z.looseObject({}), { answeredBy: 'app' });
    await task.step('pay', () => done.push('paid'));
  });
  code.asks = false;
  await agent.tasks.answer(id, { data });
  const { stuck } = await agent.tasks.wait(id);
  expect([done, Boolean(stuck)]).toEqual([expected, expected.length === 0]);
});

it('is not resumed past a no, unless that is forced', async () => {
  const [code, done] = [{ asks: true }, [] as string[]];
  const id = await agent.untilItWaits(async (task) => {
    await task.step('hold', () => 1);
    if (code.asks) await task.step('find the manager', () => 1);
    if (code.asks && (await task.ask('Pay?', { about: 200 })) !== 'yes') return;
    await task.step('pay', () => done.push('paid'));
  });
  code.asks = false;
  await agent.tasks.answer(id, 'no');
  expect((await agent.tasks.wait(id)).stuck!.message).toMatch(/may be a refusal.*force: true/);
  await expect(agent.tasks.resume(id)).rejects.toThrow('may be a refusal');
  expect([Boolean((await agent.tasks.wait(id)).stuck), done]).toEqual([true, []]);
  await agent.tasks.resume(id, { force: true });
  expect([(await agent.ended(id)).status.state, done]).toEqual(['TASK_STATE_COMPLETED', ['paid']]);
});

it.concurrent('is not resumed past a renamed step with an undo, unless that is forced', async () => {
  const [code, done] = [{ name: 'charge' }, [] as string[]];
  const id = await agent.untilItWaits(async (task) => {
    await task.step(code.name, () => done.push(code.name), { undo: () => 0 });
    await task.waitFor('enrolled');
  });
  code.name = 'charge tuition';
  await agent.tasks.notify(id, 'enrolled');
  await agent.tasks.wait(id);
  await agent.tasks.resume(id).then(() => agent.tasks.wait(id));
  await expect(agent.tasks.resume(id)).rejects.toThrow('would be done twice');
  expect(done).toEqual(['charge']);
  await agent.tasks.resume(id, { force: true });
  expect((await agent.ended(id)).status.state).toBe('TASK_STATE_COMPLETED');
});

it.concurrent.each<[string, (task: TaskContext, charge: () => unknown) => Promise<unknown>]>([
  ['renames', (task, charge) => task.step('collect', charge, { undo: () => 0 })],
  ['wraps', (task, charge) => task.step('pay', () => task.step('charge', charge), { commit: true })],
])('is stuck where a deploy moves a step with an undo below a wait, and %s it', async (_, moved) => {
  const [code, charge] = [{ isNew: false }, jest.fn()];
  const id = await agent.untilItWaits(async (task) => {
    if (!code.isNew) await task.step('charge', charge, { undo: () => 0 });
    await task.waitFor('approved');
    if (code.isNew) await moved(task, charge);
  });
  code.isNew = true;
  await agent.tasks.notify(id, 'approved');
  expect((await agent.tasks.wait(id)).stuck?.message).toContain('without the step "charge"');
  expect(charge).toHaveBeenCalledTimes(1);
});

it.concurrent.each(['is done', 'may be done'])(
  'needs force to report a new sum for a commit that %s',
  async (state) => {
    const code = { cents: 950, isLost: state === 'may be done' };
    const pay = () => (code.isLost ? Promise.reject(new Error('Timed out.')) : 1);
    const first = await agent.untilItWaits(async (task) => {
      await task.step('look', () => 1);
      await task.ask('Pay?', { about: code.cents });
      await task.step('pay', ({ idempotencyKey: _key }) => pay(), { commit: true });
      await task.waitFor('settled');
      return `Paid ${code.cents}.`;
    });
    await agent.send('yes', { taskId: first, configuration: { returnImmediately: true } });
    await eventually(async () => {
      const { error, waitingFor } = await agent.record(first);
      expect(error ?? waitingFor?.find(({ name }) => name === 'settled')).toBeDefined();
    });
    const isRetried = code.isLost;
    Object.assign(code, { cents: 900, isLost: false });
    const id = isRetried ? (await agent.tasks.retry(first)).task.id : first;
    await agent.tasks.notify(id, 'settled');
    await agent.tasks.wait(id);
    await agent.tasks.resume(id).then(() => agent.tasks.wait(id));
    await agent.tasks.answer(id, 'yes').then(() => agent.tasks.wait(id));
    await expect(agent.tasks.resume(id)).rejects.toThrow('with the values from before that wait');
  },
);

it.concurrent.each(
  ['step', 'undo'].flatMap((gone) => ['refuses', 'cancels', 'cancels its run'].map((how) => [how, gone])),
)('tells a caller who %s, in the final status, of a deposit whose %s a deploy removed', async (how, gone) => {
  const own = await startHandlerApp();
  let isOld = true;
  const atWork = gate();
  const id = await own.untilItWaits(async (task) => {
    if (isOld || gone === 'undo') await task.step('deposit', () => 1, isOld ? { undo: () => 0 } : {});
    if ((await task.ask('Admit?')) === 'no') throw new Error('Not admitted.');
    await task.step('admit', ({ signal }) => (atWork.open(), once(signal, 'abort')));
  });
  isOld = false;
  if (how === 'cancels its run') {
    await own.tasks.answer(id, 'yes');
    await atWork;
  }
  const { status } = await (how === 'refuses'
    ? own.send('no', { taskId: id })
    : own.result('CancelTask', { id }));
  await own.close();
  expect(status.message?.metadata).toEqual({ mayBeDone: true });
});

it('is forced past the risk that was shown, and no other', async () => {
  const [code, done] = [{ isNew: false }, [] as string[]];
  const id = await agent.untilItWaits(async (task) => {
    await task.step('hold', () => 1);
    if (!code.isNew) await task.ask('Add a tip?', { about: 20 });
    await task.step(code.isNew ? 'send' : 'pay', () => done.push('paid'), { commit: true });
    await task.waitFor('settled');
  });
  await agent.tasks.answer(id, 'no');
  await eventually(async () => expect((await agent.record(id)).task.metadata?.waitingFor).toBeDefined());
  code.isNew = true;
  await agent.tasks.notify(id, 'settled');
  expect((await agent.tasks.wait(id)).stuck!.message).toContain('may be a refusal');
  await agent.tasks.resume(id, { force: true });
  expect([(await agent.tasks.wait(id)).stuck?.message, done]).toEqual([
    expect.stringContaining('may be the same commit'),
    ['paid'],
  ]);
});

it.concurrent.each([[['pay']], [['hold', 'pay']]])(
  'is not resumed past a renamed commit, unless that is forced: %j',
  async (renamed) => {
    const [code, done] = [{ renamed: [] as string[] }, [] as string[]];
    const id = await agent.untilItWaits(async (task) => {
      for (const name of ['hold', 'pay'])
        await task.step(code.renamed.includes(name) ? `new ${name}` : name, () => done.push(name), {
          commit: name === 'pay',
        });
      await task.waitFor('settled');
    });
    code.renamed = renamed;
    await agent.tasks.notify(id, 'settled');
    await agent.tasks.wait(id);
    await agent.tasks.resume(id).then(() => agent.tasks.wait(id));
    await expect(agent.tasks.resume(id)).rejects.toThrow('may be the same commit');
    expect(done).toEqual(['hold', 'pay', ...renamed.slice(0, -1)]);
    await agent.tasks.resume(id, { force: true });
    expect([(await agent.ended(id)).status.state, done]).toEqual([
      'TASK_STATE_COMPLETED',
      ['hold', 'pay', ...renamed],
    ]);
  },
);

it.concurrent(
  'is resumed past a renamed step above a commit with no force, and does not repeat the commit',
  async () => {
    const [code, done] = [{ hold: 'hold' }, [] as string[]];
    const id = await agent.untilItWaits(async (task) => {
      await task.step(code.hold, () => done.push(code.hold));
      await task.step('pay', () => done.push('pay'), { commit: true });
      await task.waitFor('settled');
      await task.step('fee', () => done.push('fee'), { commit: true });
    });
    code.hold = 'reserve';
    await agent.tasks.notify(id, 'settled');
    await agent.tasks.wait(id);
    await agent.tasks.resume(id);
    expect([(await agent.ended(id)).status.state, done]).toEqual([
      'TASK_STATE_COMPLETED',
      ['hold', 'pay', 'reserve', 'fee'],
    ]);
  },
);

it.concurrent('is not resumed past a renamed step inside a commit that may be done', async () => {
  const [code, pay] = [{ name: 'card' }, jest.fn().mockRejectedValue({ status: 504 })];
  const failed = await agent.run((task) =>
    task.step('pay', () => task.step(code.name, (step) => pay(step)), { commit: true }),
  );
  code.name = 'charge';
  const { id } = (await agent.tasks.retry(failed.id)).task;
  await agent.tasks.wait(id);
  await agent.tasks.resume(id);
  expect((await agent.tasks.wait(id)).stuck?.message).toContain('may be the same commit');
  expect(pay).toHaveBeenCalledTimes(1);
  await agent.tasks.cancel(id);
});

it.concurrent.each([
  [{ approved: true, note: '' }, ['paid']],
  [{ decision: 'Approved' }, ['paid']],
  [{ approved: true, cents: 1500 }, []],
  [{ approved: false }, []],
])('judges an answer the same way once other work has followed it: %j', async (data, expected) => {
  const [code, done] = [{ asks: true }, [] as string[]];
  const id = await agent.untilItWaits(async (task) => {
    if (code.asks) await task.ask('Pay 2000?', z.looseObject({}), { answeredBy: 'app' });
    await task.step('note', () => 1);
    await task.waitFor('due');
    await task.step('pay', () => done.push('paid'));
  });
  await agent.tasks.answer(id, { data });
  await eventually(async () => expect(await agent.waiting(id)).toMatchObject([{ name: 'due' }]));
  code.asks = false;
  await agent.tasks.notify(id, 'due');
  const { stuck } = await agent.tasks.wait(id);
  expect([done, Boolean(stuck)]).toEqual([expected, expected.length === 0]);
});

describe.each([
  ['into an inner step', false, false],
  ['out of an inner step', true, false],
  ['into an inner step, with a signal,', false, true],
  ['out of an inner step, with a signal,', true, true],
])('a payment that a deploy moves %s', (_, wasNested, takesSignal) => {
  beforeAll(() => cancelStuck(agent));

  it.each([
    [504, true],
    [402, false],
  ])('after a %d is stuck until that is taken back: %s', async (status, isStuck) => {
    const [code, keys] = [{ isNested: wasNested }, [] as string[]];
    const transfer = ({ idempotencyKey }: StepRun) => {
      if (keys.push(idempotencyKey) === 1) throw Object.assign(new Error('No.'), { status });
    };
    const failed = await agent.run((task) => {
      const inner = () => task.step('transfer', transfer);
      const nested = takesSignal ? ({ signal }: StepRun) => (signal.throwIfAborted(), inner()) : inner;
      return task.step('pay', code.isNested ? nested : transfer, { commit: true });
    });
    code.isNested = !wasNested;
    const { id } = (await agent.tasks.retry(failed.id)).task;
    expect([Boolean((await agent.tasks.wait(id)).stuck), keys.length]).toEqual([isStuck, isStuck ? 1 : 2]);
    code.isNested = wasNested;
    await advanceTime(agent.app, DAY);
    expect([(await agent.ended(id)).status.state, new Set(keys).size]).toEqual([
      'TASK_STATE_COMPLETED',
      isStuck ? 1 : 2,
    ]);
  });
});

it('retries a payment in doubt whose callback has only been mended', async () => {
  const keys: string[] = [];
  let pay = ({ idempotencyKey }: StepRun): unknown => {
    keys.push(idempotencyKey);
    throw Object.assign(new Error('No.'), { status: 504 });
  };
  const failed = await agent.run((task) => task.step('pay', pay, { commit: true }));
  pay = ({ idempotencyKey }) => keys.push(idempotencyKey);
  const { id } = (await agent.tasks.retry(failed.id)).task;
  expect([said(await agent.ended(id)), new Set(keys).size]).toEqual([expect.stringContaining('2'), 1]);
});

it('tells the caller of a failed task of its retry', async () => {
  const failed = await agent.run((task) => task.step('pay', () => Promise.reject(new Error('Down.'))));
  const { id } = (await agent.tasks.retry(failed.id)).task;
  const shown = await agent.get(failed.id);
  expect([shown.metadata?.retriedAs, said(shown)]).toEqual([
    id,
    expect.stringContaining(`as task ${id}. Do not send`),
  ]);
});

it.concurrent.each([
  ['yes', true, ['paid']],
  ['Too expensive.', true, []],
  ['Blue.', false, ['paid']],
])(
  'passes over the answer %j on the way to a commit (%s) only if it is a plain yes',
  async (answer, commit, expected) => {
    const [code, done] = [{ asks: true }, [] as string[]];
    const id = await agent.untilItWaits(async (task) => {
      if (code.asks && (await task.ask('Go on?')) !== 'yes') return 'kept';
      return task.step('pay', () => String(done.push('paid')), { commit });
    });
    code.asks = false;
    await agent.tasks.answer(id, answer);
    await agent.tasks.wait(id);
    expect(done).toEqual(expected);
  },
);

it('goes on to a commit where a deploy has only put a step above the question', async () => {
  const code = { audits: false };
  const id = await agent.untilItWaits(async (task) => {
    if (code.audits) await task.step('audit', () => 1);
    const colour = await task.ask('Which colour?');
    return task.step('order', () => colour, { commit: true });
  });
  code.audits = true;
  await agent.tasks.answer(id, 'Blue.');
  expect(said(await agent.ended(id))).toBe('Blue.');
});

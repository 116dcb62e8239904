import type { TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { concat, concatMap, from, retry } from 'rxjs';
import { eventually } from '../support/eventually.js';
import { cancelStuck, handlerApp, HOUR, said } from '../support/handler-app.js';

const agent = handlerApp();
afterEach(() => cancelStuck(agent));

/** `code.plan` is the handler's code: whom it pays, under which step's name, and what it asks. */
function payouts(...plan: string[]) {
  const [code, paid] = [{ plan }, [] as string[]];
  const handler = async (task: TaskContext) => {
    for (const line of code.plan) {
      const [to, name = 'transfer'] = line.split(':');
      await (line.endsWith('?') ? task.ask(line) : task.step(name, () => paid.push(to!)));
    }
  };
  return { code, paid, handler };
}

async function answered(id: string) {
  await agent.tasks.answer(id, 'yes');
  return agent.tasks.wait(id);
}

describe('a deploy that removes the first of two steps with one name', () => {
  it('does not give its result to the second, which is paid once it has a name of its own', async () => {
    const { code, paid, handler } = payouts('fee', 'Go?', 'fred');
    const id = await agent.untilItWaits(handler);
    code.plan = ['Go?', 'fred'];
    expect((await answered(id)).stuck?.message).toContain('give it a name of its own');
    code.plan = ['Go?', 'fred:payout'];
    await advanceTime(agent.app, HOUR);
    expect([(await agent.ended(id)).status.state, paid]).toEqual(['TASK_STATE_COMPLETED', ['fee', 'fred']]);
  });

  it('is stuck where both are done, since nothing says which is gone', async () => {
    const { code, handler } = payouts('fee', 'fred', 'Go?');
    const id = await agent.untilItWaits(handler);
    code.plan = ['fred', 'Go?'];
    expect((await answered(id)).stuck?.message).toContain('the step "transfer"');
  });
});

it('does not give the event of a removed wait to the next of its name', async () => {
  const code = { charges: true };
  const id = await agent.untilItWaits(async (task) => {
    if (code.charges) await task.waitFor('bank');
    await task.step('note', () => 1);
    await task.ask('Pay out?');
    return task.waitFor('bank');
  });
  await agent.tasks.notify(id, 'bank', 'charged');
  await eventually(async () => expect((await agent.record(id)).question).toBeDefined());
  code.charges = false;
  expect((await answered(id)).stuck?.message).toContain('the wait for "bank" before a wait');
});

it('goes on where all the steps of a name are removed', async () => {
  const { code, paid, handler } = payouts('fee', 'tax', 'Go?', 'fred:payout');
  const id = await agent.untilItWaits(handler);
  code.plan = ['Go?', 'fred:payout'];
  await answered(id);
  expect(paid).toEqual(['fee', 'tax', 'fred']);
});

it('lets an operator say, once, that a step was only moved below a wait', async () => {
  const { code, paid, handler } = payouts('fee', 'Go?', 'Done?');
  const id = await agent.untilItWaits(handler);
  code.plan = ['Go?', 'fee', 'Done?'];
  await answered(id);
  await agent.tasks.resume(id);
  await agent.tasks.wait(id);
  expect([(await answered(id)).task.status.state, paid]).toEqual(['TASK_STATE_COMPLETED', ['fee']]);
});

it('keeps the answers of two questions about the same thing apart, when a deploy swaps them', async () => {
  const questions = ['Is the address right?', 'Give up the deposit?'];
  const id = await agent.untilItWaits(async (task) => {
    const answers: Record<string, string> = {};
    for (const one of questions) answers[one] = await task.ask(one, { about: { lease: 7 } });
    return answers['Give up the deposit?'];
  });
  await answered(id);
  questions.reverse();
  await agent.tasks.answer(id, 'later');
  expect(said(await agent.ended(id))).toBe('later');
});

it('is stuck where a new question about the same thing has taken an answer, until it has a key', async () => {
  const [code, about] = [{ isNew: false, key: undefined as string | undefined }, { lease: 7 }];
  const id = await agent.untilItWaits(async (task) => {
    if (code.isNew) await task.ask('Express, for a fee?', { about, key: code.key });
    await task.ask('Return the deposit?', { about });
  });
  code.isNew = true;
  expect((await answered(id)).stuck?.message).toContain('Give the new one a `key`');
  code.key = 'express';
  await advanceTime(agent.app, HOUR);
  await eventually(async () => expect((await agent.record(id)).question?.text).toBe('Express, for a fee?'));
});

describe('a commit in a loop, under one name', () => {
  /** Runs a loop of rounds that pay and then ship, of which the second fails at `failing`. */
  async function run(failing: 'pay' | 'ship', pause: (task: TaskContext) => unknown = () => undefined) {
    const paid: number[] = [];
    const id = await agent.launch(async (task) => {
      for (const round of [1, 2, 3]) {
        const check = (step: string) => {
          if (round === 2 && step === failing) throw new Error('Declined.');
        };
        await task
          .step('pay', () => (check('pay'), paid.push(round)), { commit: true })
          .then(() => task.step('ship', () => check('ship')))
          .catch(() => pause(task));
      }
    });
    return { id, paid, ...(await agent.tasks.wait(id)) };
  }

  it('is not done again after a later step has failed, since that may be a retry of the same round', async () => {
    const { id, paid, stuck } = await run('ship');
    expect([stuck?.message, paid]).toEqual([expect.stringContaining('again to the step "pay"'), [1, 2]]);
    await agent.tasks.resume(id, { force: true });
    expect([(await agent.ended(id)).status.state, paid]).toEqual(['TASK_STATE_COMPLETED', [1, 2, 3]]);
  });

  it('goes on after its own failure, or after a wait', async () => {
    expect((await run('pay')).paid).toEqual([1, 3]);
    expect((await run('ship', (task) => task.sleep('month', 1))).paid).toEqual([1, 2, 3]);
  });
});

describe('a step with the item in its name', () => {
  type Pay = (sku: string) => Promise<unknown>;
  type Program = (pay: Pay, task: TaskContext) => unknown;

  /** The bank is busy the first time that it is asked to pay C. */
  async function run(program: Program) {
    const paid: string[] = [];
    let isBusy = true;
    const send = (sku: string) => {
      if (sku !== 'C' || !isBusy) return paid.push(sku);
      isBusy = false;
      throw new Error('Busy.');
    };
    const id = await agent.launch((task) =>
      program((sku) => task.step(`pay ${sku}`, () => send(sku), { commit: true }), task),
    );
    return { id, paid, ...(await agent.tasks.wait(id)) };
  }
  const each = async (skus: string, pay: Pay) => {
    for (const sku of skus) await pay(sku);
  };

  it.each<[string, Program]>([
    ["RxJS's retry", (pay) => from('ABC').pipe(concatMap(pay), retry(2))],
    ['a second subscription', (pay) => ((paid) => concat(paid, paid))(from('AB').pipe(concatMap(pay)))],
    ['a loop that starts over', (pay) => each('ABC', pay).catch(() => each('ABC', pay))],
  ])('is not done again by %s', async (_, program) => {
    const { id, paid, stuck } = await run(program);
    expect(stuck?.message).toContain('came again to the step "pay A"');
    await advanceTime(agent.app, HOUR);
    await expect(agent.tasks.resume(id)).rejects.toThrow('twice');
    expect(paid.join('')).toBe('AB');
    await agent.tasks.resume(id, { force: true });
    await agent.tasks.wait(id);
    expect(paid.join('')).toBe('ABA');
  });

  it.each<[string, Program, string]>([
    ['in a list that has it twice', (pay) => each('ABA', pay), 'ABA'],
    [
      'that only reads, through one wrapper',
      async (pay, task) => {
        const read = (name: string) => task.step(name, ({ signal }) => signal.aborted);
        for (const name of ['login', 'status']) await read(name);
        await pay('C').catch(() => read('status').then(() => pay('C')));
      },
      'C',
    ],
    ['after its own failure', (pay) => each('ABC', pay).catch(() => pay('C')), 'ABC'],
    [
      'after a wait',
      (pay, task) => each('ABC', pay).catch(() => task.sleep('month', 1).then(() => each('ABC', pay))),
      'ABABC',
    ],
  ])('is done again %s', async (_, program, expected) => {
    const { task, paid } = await run(program);
    expect([task.status.state, paid.join('')]).toEqual(['TASK_STATE_COMPLETED', expected]);
  });
});

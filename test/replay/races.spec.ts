import { setTimeout as sleep } from 'node:timers/promises';
import { runInThisContext } from 'node:vm';
import { InvalidInputException, type TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';

const agent = handlerApp();

describe('Promise.race', () => {
  it('is won by the event that came first, on every run, and its loser keeps nothing open', async () => {
    const id = await agent.untilItWaits(async (task) => {
      await task.ask('Begin?');
      const winner = await Promise.race(['card', 'bank'].map((name) => task.waitFor(name).then(() => name)));
      await task.sleep('warranty', 60 * DAY);
      return task.step('ship', () => `shipped by ${winner}`);
    });
    for (const name of ['bank', 'card']) await agent.tasks.notify(id, name);
    await agent.tasks.answer(id, 'yes');
    expect(await agent.waiting(id)).toMatchObject([{ kind: 'sleep' }]);
    await advanceTime(agent.app, 60 * DAY);
    expect(said(await agent.get(id))).toBe('shipped by bank');
  });

  it.each<[string, (task: TaskContext) => () => Promise<unknown>]>([
    ['a new wait each round', (task) => () => task.waitFor('paid')],
    ['a new wait in a helper', (task) => async () => await task.waitFor('paid')],
    [
      'one wait for all rounds',
      (task) =>
        (
          (paid) => () =>
            paid
        )(task.waitFor('paid')),
    ],
  ])('in a loop loses no event to an earlier round, with %s', async (_, make) => {
    const id = await agent.untilItWaits(async (task) => {
      const paid = make(task);
      for (let round = 1; ; round++) {
        if (await Promise.race([paid(), task.sleep('remind', DAY)])) return `paid in round ${round}`;
        await task.step('remind', () => round);
      }
    });
    await advanceTime(agent.app, 2.5 * DAY);
    await agent.tasks.notify(id, 'paid', true);
    expect(said(await agent.ended(id))).toBe('paid in round 3');
  });

  it('keeps an event that comes between two rounds for the next', async () => {
    const id = await agent.untilItWaits(async (task) => {
      await Promise.race([task.waitFor('paid'), task.sleep('remind', DAY)]);
      await task.ask('Wait longer?');
      return task.waitFor('paid');
    });
    await advanceTime(agent.app, DAY);
    await agent.tasks.notify(id, 'paid', 'late');
    expect(said(await agent.send('yes', { taskId: id }))).toBe('late');
  });

  it.each(['race', 'all'] as const)('or Promise.%s that a failure has ended asks no more', async (name) => {
    const id = await agent.untilItWaits(async (task) => {
      const both = [task.step('look up', () => Promise.reject(new Error('Down.'))), task.ask('Who?')];
      await (Promise[name](both) as Promise<unknown>).catch(() => undefined);
      return task.waitFor('paid');
    });
    expect(await agent.waiting(id)).toMatchObject([{ kind: 'event' }]);
  });

  it('lets an event win against a question', async () => {
    const { id } = await agent.run(async (task) => {
      const winner = await Promise.race([task.ask('Pay by hand?'), task.waitFor('paid')]);
      return `${winner as string}, ${await task.ask('Ship?')}`;
    });
    await agent.tasks.notify(id, 'paid', 'by bank');
    await eventually(async () => expect(said(await agent.get(id))).toBe('Ship?'));
    // This one may have been meant for "Pay by hand?".
    expect(said(await agent.send('yes', { taskId: id }))).toMatch(/^Ship\?/);
    expect(said(await agent.send('yes', { taskId: id }))).toBe('by bank, yes');
  });
});

describe('a helper that is awaited later', () => {
  const remind = async (task: TaskContext, done: string[]) => {
    try {
      await task.sleep('remind', DAY);
      await task.step('remind', () => done.push('reminded'));
    } finally {
      done.push('finally');
    }
  };

  it('does not harm the process, and its finally runs', async () => {
    const done: string[] = [];
    const id = await agent.untilItWaits(async (task) => {
      const reminding = remind(task, done);
      await task.waitFor('paid');
      return reminding.then(() => 'done');
    });
    await sleep(20);
    expect(done).toEqual(['finally']);
    await agent.tasks.notify(id, 'paid');
    await advanceTime(agent.app, DAY);
    expect([said(await agent.get(id)), done.filter((word) => word !== 'finally')]).toEqual([
      'done',
      ['reminded'],
    ]);
  });

  it('does not harm the process where its step fails', async () => {
    const real = runInThisContext('process') as NodeJS.Process;
    const onRejection = jest.fn();
    real.on('unhandledRejection', onRejection);
    const id = await agent.untilItWaits(async (task) => {
      const mailing = (async () => await task.step('mail', () => Promise.reject(new Error('Down.'))))();
      await task.waitFor('paid');
      return mailing.catch(({ message }: Error) => message);
    });
    await agent.tasks.notify(id, 'paid');
    const task = await agent.ended(id);
    real.off('unhandledRejection', onRejection);
    expect([said(task), onRejection.mock.calls]).toEqual(['Down.', []]);
  });

  it('goes on while a question is open, which keeps its id', async () => {
    const done: string[] = [];
    const { id } = await agent.run((task) => (void remind(task, done), task.ask('Approve?')));
    const { question } = await agent.record(id);
    await advanceTime(agent.app, DAY);
    await agent.tasks.answer(id, 'yes', { questionId: question!.id });
    expect([said(await agent.ended(id)), done.includes('reminded')]).toEqual(['yes', true]);
  });

  it('does not hold up a handler that is awaiting a query', async () => {
    const task = await agent.run(async (task) => {
      void remind(task, []);
      await sleep(30);
      return task.step('pay', () => 'paid');
    });
    expect(said(task)).toBe('paid');
  });

  it.each([1, 2, 3, 4])(
    'does not hold up one whose query takes %d turns of the event loop',
    async (turns) => {
      const id = await agent.launch(async (task) => {
        const query = nextTurns(turns);
        void remind(task, []);
        await query;
        return task.step('pay', () => 'paid');
      });
      await eventually(async () => expect(said(await agent.get(id))).toBe('paid'));
    },
  );
});

async function nextTurns(count: number) {
  for (let turn = 0; turn < count; turn++) await new Promise(setImmediate);
}

it('refuses an event that the open waitFor would, in any process', async () => {
  const store = sharedStore();
  const [first, second] = [await startHandlerApp({ store }), await startHandlerApp({ store })];
  const even = z.number().refine((n) => n % 2 === 0, 'must be even');
  const id = await first.untilItWaits(async (task) => `${await task.waitFor('paid', even)}`);
  for (const { tasks } of [first, second])
    await expect(tasks.notify(id, 'paid', 3)).rejects.toBeInstanceOf(InvalidInputException);
  await second.tasks.notify(id, 'paid', 4);
  expect(said(await first.ended(id))).toBe('4');
  await Promise.all([first.close(), second.close()]);
});

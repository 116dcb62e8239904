import { setTimeout as sleep } from 'node:timers/promises';
import { ConflictException, NotFoundException } from '@nestjs/common';
import { IsInt } from 'class-validator';
import { TaskFailedException, type TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { Runtime } from '../../libs/a2a/src/runtime.js';
import { collect } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, HOUR, MINUTE, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';
import { wrapStore } from '../support/unsteady-store.js';

class Settlement {
  @IsInt() cents!: number;
}

const agent = handlerApp();
const stateOf = async (id: string) => (await agent.get(id)).status.state.slice('TASK_STATE_'.length);

describe('sleep', () => {
  it('leaves the task working with no run, and ends when its time was fixed to', async () => {
    let runs = 0;
    const id = await agent.untilItWaits(async (task) => {
      runs += 1;
      await task.sleep('cool off', runs * DAY);
      return 'awake';
    });
    const { status, metadata } = await agent.get(id);
    expect(status.state).toBe('TASK_STATE_WORKING');
    expect(metadata).toEqual({
      waitingFor: [{ kind: 'sleep', name: 'cool off', until: expect.stringMatching(/Z$/) }],
    });
    await advanceTime(agent.app, DAY - HOUR);
    await agent.app.get(Runtime).engine.claim(id);
    expect([runs, await stateOf(id)]).toEqual([1, 'WORKING']);
    await advanceTime(agent.app, HOUR);
    expect([runs, said(await agent.get(id))]).toEqual([2, 'awake']);
  });

  it('keeps a blocking send and a stream waiting, and publishes nothing twice', async () => {
    async function* napping(task: TaskContext) {
      for (const word of ['one ', 'two ']) {
        yield word;
        await task.progress(word);
        await task.sleep('nap', 20);
      }
      yield 'three';
    }
    expect(said(await agent.run(napping))).toBe('one two three');

    const go = gate();
    const id = await agent.launch((task) => go.then(() => napping(task)));
    const stream = await agent.open('SubscribeToTask', { id });
    go.open();
    const words = (await collect(stream)).flatMap(
      ({ artifactUpdate, statusUpdate }) =>
        (artifactUpdate?.artifact ?? statusUpdate?.status.message)?.parts[0]!.text || [],
    );
    expect(words).toEqual(['one ', 'one ', 'two ', 'two ', 'three']);
  });

  it('passes at once if its date has, and refuses what is no time', async () => {
    let runs = 0;
    await agent.run(
      (task) => ((runs += 1), task.sleep('past', new Date(0)).then(() => task.sleep('less', -5))),
    );
    expect(runs).toBe(1);
    for (const time of [NaN, Infinity, new Date('never'), '5', undefined]) {
      const { id } = await agent.run((task) => task.sleep('nap', time as number));
      expect((await agent.record(id)).error?.message).toContain('milliseconds or a valid Date');
    }
  });

  it('runs beside its siblings: their time passes together, and their steps go on', async () => {
    const done: string[] = [];
    const id = await agent.untilItWaits(async (task) => {
      const working = async () => {
        for (const name of ['a', 'b', 'c']) await task.step(name, () => void done.push(name));
      };
      await Promise.all([task.sleep('nap', DAY), task.sleep('nap', 2 * DAY), working()]);
    });
    expect(done).toEqual(['a', 'b', 'c']);
    await advanceTime(agent.app, 2 * DAY);
    expect([done.length, await stateOf(id)]).toEqual([3, 'COMPLETED']);
  });

  it('is dropped when the handler returns', async () => {
    const task = await agent.run((task) =>
      Promise.race([task.sleep('nap', DAY), task.step('work', () => 'won')]),
    );
    expect([said(task), task.metadata]).toEqual(['won', undefined]);
  });

  it.each(['sleep', 'waitFor'] as const)('as %s, is an error inside a step', async (method) => {
    const { id } = await agent.run((task: any) =>
      task.step('outer', () => task[method]('a', ...(method === 'sleep' ? [5] : [])), { attempts: 3 }),
    );
    expect((await agent.record(id)).error?.message).toContain(`${method}() cannot be called inside step()`);
  });
});

describe('waitFor', () => {
  it('gets events that came before it, during a run and while it waits: each once, in order', async () => {
    const go = gate();
    let runs = 0;
    const id = await agent.launch(async (task) => {
      runs += 1;
      await task.step('pay', async () => {
        await go;
        await task.progress('Paid.');
      });
      const cents = [];
      for (let n = 0; n < 3; n++) cents.push((await task.waitFor('settled', Settlement)).cents);
      return cents.join();
    });
    await agent.tasks.notify(id, 'settled', { cents: 1 }, { key: 'a' });
    await agent.tasks.notify(id, 'other', { cents: 9 });
    await agent.tasks.notify(id, 'settled', { cents: 1 }, { key: 'a' });
    await agent.tasks.notify(id, 'settled', { cents: 'many\nlines' });
    await agent.tasks.notify(id, 'settled', { cents: 2 });
    go.open();
    expect(await agent.waiting(id)).toEqual([{ kind: 'event', name: 'settled' }]);
    expect(runs).toBe(1);
    await agent.tasks.notify(id, 'settled', { cents: 3 }, { key: 'last' });
    expect(said(await agent.ended(id))).toBe('1,2,3');
    expect((await agent.record(id)).skippedEvents).toMatchObject([
      { name: 'other', data: { cents: 9 }, errors: [] },
      { name: 'settled', data: { cents: 'many\nlines' }, errors: [{ pointer: '/cents' }] },
    ]);

    await expect(agent.tasks.notify(id, 'settled', { cents: 3 }, { key: 'last' })).resolves.toBeUndefined();
    await expect(agent.tasks.notify(id, 'settled', { cents: 4 })).rejects.toBeInstanceOf(ConflictException);
    await expect(agent.tasks.notify('nothing', 'settled')).rejects.toBeInstanceOf(NotFoundException);
  });

  it('goes on within a run that a sibling keeps busy', async () => {
    const got = gate();
    const id = await agent.launch((task) =>
      Promise.all([
        task.waitFor('ping').then((data) => (got.open(), data)),
        task.step('long', () => got),
      ]).then(([data]) => `${data as string}`),
    );
    await agent.tasks.notify(id, 'ping', 'pong');
    expect(said(await agent.ended(id))).toBe('pong');
  });

  it('loses none of many events that race with its runs', async () => {
    const id = await agent.launch(async (task) => {
      let sum = 0;
      for (let n = 0; n < 40; n++)
        sum += await task.waitFor('n', z.number()).finally(() => task.progress('.'));
      return `${sum}`;
    });
    for (let n = 1; n <= 40; n++) await agent.tasks.notify(id, 'n', n);
    expect(said(await agent.ended(id))).toBe('820');
  });

  it('keeps an event that comes while a question is open', async () => {
    const id = await agent.untilItWaits(
      async (task) => `${await task.ask('Pay?')} ${await task.waitFor('paid', z.string())}`,
    );
    await agent.tasks.notify(id, 'paid', 'early');
    expect(said(await agent.send('yes', { taskId: id }))).toBe('yes early');
  });

  it('gives undefined when its time is up, and a late event to the next', async () => {
    const id = await agent.untilItWaits(async (task) => {
      const first = await task.waitFor('paid', { timeoutMs: DAY });
      return JSON.stringify([first === undefined, await task.waitFor('paid')]);
    });
    await advanceTime(agent.app, DAY);
    await agent.tasks.notify(id, 'paid');
    expect(said(await agent.ended(id))).toBe('[true,null]');
  });

  it('with no deadline is canceled after retention.waitingMs, however often the task wakes', async () => {
    const id = await agent.untilItWaits((task) =>
      Promise.all([task.waitFor('never'), task.sleep('nap', 20 * DAY)]),
    );
    await advanceTime(agent.app, 29 * DAY);
    expect(await stateOf(id)).toBe('WORKING');
    await advanceTime(agent.app, DAY);
    expect([await stateOf(id), said(await agent.get(id))]).toEqual([
      'CANCELED',
      expect.stringContaining('waitingMs'),
    ]);
  });
});

describe("a question's deadline", () => {
  const Even = z.number().refine((n) => n % 2 === 0);
  const asking = async (task: TaskContext) => `${await task.ask('Which?', Even, { timeoutMs: 3 * DAY })}`;

  it('does not move when the question is repeated, and then takes no answer', async () => {
    const id = await agent.untilItWaits(asking);
    const before = await agent.waiting(id);
    await advanceTime(agent.app, 2 * DAY);
    await agent.send('words', { taskId: id });
    await agent.send([{ data: 3 }], { taskId: id });
    expect(await agent.waiting(id)).toEqual(before);
    await advanceTime(agent.app, DAY);
    expect(said(await agent.get(id))).toBe('undefined');
    await expect(agent.tasks.answer(id, { data: 2 })).rejects.toBeInstanceOf(ConflictException);
  });

  const brief = async (task: TaskContext) => `${await task.ask('Now?', { timeoutMs: MINUTE })}`;

  it('turns a late answer away, though no process has woken the task yet', async () => {
    const store = wrapStore(async (method, call) => (method === 'takeAlarms' ? [] : call()));
    const behind = await startHandlerApp({ store });
    const id = await behind.untilItWaits(brief);
    await advanceTime(behind.app, MINUTE);
    await expect(behind.tasks.answer(id, 'yes')).rejects.toBeInstanceOf(ConflictException);
    await expect(behind.send('yes', { taskId: id })).rejects.toThrow('time for an answer is up');
    expect((await behind.get(id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    await behind.close();
  });

  it('and an answer never both win, where the clocks of two processes differ', async () => {
    const store = sharedStore();
    const [agent, ahead] = [await startHandlerApp({ store }), await startHandlerApp({ store })];
    const ids = await Promise.all(Array.from({ length: 20 }, () => agent.untilItWaits(brief)));
    const { engine, waking } = ahead.app.get(Runtime);
    engine.services.clock.moveTo(engine.services.clock.now() + MINUTE);
    const answer = async (id: string, n: number) => {
      if (n === 10) void waking.ring();
      for (let turn = 0; turn < n % 4; turn++) await new Promise(setImmediate);
      return agent.tasks.answer(id, 'yes').then(
        () => 'yes',
        () => 'undefined',
      );
    };
    const expected = await Promise.all(ids.map(answer));
    const results = ids.map((id) =>
      eventually(async () => {
        const task = await agent.get(id);
        expect(task.status.state).toBe('TASK_STATE_COMPLETED');
        return said(task);
      }),
    );
    expect(await Promise.all(results)).toEqual(expected);
    await Promise.all([agent.close(), ahead.close()]);
  });

  it('overrides retention.waitingMs', async () => {
    const hasty = await startHandlerApp({ retention: { waitingMs: 200 } });
    const patient = await hasty.run(asking);
    const { id } = await hasty.run((task) => task.ask('Which?'));
    await eventually(async () => expect((await hasty.get(id)).status.state).toBe('TASK_STATE_CANCELED'));
    expect(said(await hasty.send([{ data: 2 }], { taskId: patient.id }))).toBe('2');
    await hasty.close();
  });
});

it('has advanceTime stop at each time, while the process takes alarms of its own accord', async () => {
  // The process looks four times a second, and here overtakes `advanceTime`, which asks for one alarm at a time.
  const store = wrapStore((method, call, [, , , limit]) =>
    method === 'setAlarm' || (method === 'takeAlarms' && limit === 1) ? sleep(40).then(call) : call(),
  );
  const app = await startHandlerApp({ store });
  const reasons: string[] = [];
  const notify = ({ reason }: { reason: string }) => reasons.push(reason);
  await app.run((task) => task.assign('Pay?', z.boolean(), { to: 'manager', notify, remindEveryMs: DAY }));
  await advanceTime(app.app, 8.5 * DAY);
  await app.close();
  expect(reasons).toEqual(['assigned', ...Array<string>(8).fill('reminder')]);
});

it('uses no place among the running tasks, and waits for one when it wakes', async () => {
  const small = await startHandlerApp({ limits: { runningTasks: 1 } });
  const ids = [];
  for (let n = 0; n < 3; n++) ids.push(await small.untilItWaits((task) => task.waitFor('go')));
  const free = gate();
  await small.launch(() => free);
  for (const id of ids) await small.tasks.notify(id, 'go', 'went');
  await eventually(() => expect(small.logs.join()).toMatch(/due to go on.*limits.runningTasks/));
  free.open();
  expect((await Promise.all(ids.map(small.ended))).map(said)).toEqual(['went', 'went', 'went']);
  await small.close();
});

describe('an event that is accepted after its wait has timed out', () => {
  async function invoice(end: (task: TaskContext) => unknown) {
    const [mailing, mailed, voided] = [gate(), gate(), jest.fn()];
    const id = await agent.launch(async (task) => {
      await task.step('issue', () => 1, { undo: voided });
      await task.waitFor('paid', { timeoutMs: 1 });
      await task.step('remind', () => (mailing.open(), mailed));
      return end(task);
    });
    await mailing;
    await agent.tasks.notify(id, 'paid', 100);
    mailed.open();
    return { id, voided, record: await agent.tasks.wait(id) };
  }

  it.each([
    ['TASK_STATE_COMPLETED', () => 'Not paid.'],
    ['TASK_STATE_FAILED', () => Promise.reject(new TaskFailedException('Not paid.'))],
  ])('stops the task before it is %s as if none had come', async (state, end) => {
    const { id, voided, record } = await invoice(end);
    expect([record.stuck?.message, record.task.artifacts, voided.mock.calls]).toEqual([
      expect.stringContaining('"paid" came after'),
      undefined,
      [],
    ]);
    await agent.tasks.resume(id, { force: true });
    expect((await agent.ended(id)).status.state).toBe(state);
    expect((await agent.record(id)).skippedEvents).toMatchObject([{ name: 'paid', data: 100 }]);
  });

  it('goes to a last wait', async () => {
    const { record } = await invoice(
      async (task) => `Paid ${await task.waitFor('paid', z.number(), { timeoutMs: 0 })}.`,
    );
    expect(said(record.task)).toBe('Paid 100.');
  });
});

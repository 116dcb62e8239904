import { NotFoundException } from '@nestjs/common';
import { StepFailedError, TaskRejectedException, type TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
const undosOf = async (id: string) => (await agent.record(id)).steps!.map(({ undo }) => undo);

class DeclinedError extends Error {
  code = 'card_declined';
  request = { authorization: 'secret' };
}

describe('attempts', () => {
  it('share one key, and pause twice as long each time, up to an hour', async () => {
    const keys: string[] = [];
    const pay = ({ idempotencyKey }: { idempotencyKey: string }) =>
      keys.push(idempotencyKey) < 4 ? Promise.reject(new Error('Busy.')) : 'paid';
    const id = await agent.untilItWaits((task) =>
      task.step('pay', pay, { attempts: 5, backoffMs: HOUR / 2 }),
    );
    expect(await agent.record(id)).toMatchObject({
      waitingFor: [{ kind: 'retry', name: 'pay' }],
      steps: [{ name: 'pay', state: 'retrying', attempts: 1, error: { message: 'Busy.' } }],
    });
    const counts = [];
    for (let half = 0; half < 5; half++)
      counts.push(await advanceTime(agent.app, HOUR / 2 + 1000).then(() => keys.length));
    expect([counts, new Set(keys).size]).toEqual([[2, 2, 3, 3, 4], 1]);
    expect((await agent.record(id)).steps).toMatchObject([{ state: 'done', attempts: 4, error: undefined }]);
  });

  it('record the last failure, so that a catch takes the same branch on every run', async () => {
    const done: string[] = [];
    const caught: unknown[] = [];
    const card = () => (done.push('card') <= 2 ? Promise.reject(new DeclinedError('Declined.')) : 'charged');
    const { id } = await agent.run(async (task) => {
      try {
        await task.step('card', card, { attempts: 2, backoffMs: 1 });
      } catch (error) {
        caught.push(
          error instanceof StepFailedError && [error.step, error.message, error.errorName, error.data],
        );
        await task.step('voucher', () => done.push('voucher'));
      }
      return task.ask('Happy?');
    });
    await agent.send('yes', { taskId: id });
    expect(done).toEqual(['card', 'card', 'voucher']);
    const failure = ['card', 'Declined.', 'DeclinedError', { code: 'card_declined' }];
    expect(caught).toEqual([failure, failure]);
  });

  it('end the task as the original error would have, on a later run too', async () => {
    const find = (task: TaskContext) =>
      task.step('find', () => Promise.reject(new NotFoundException('No such order.')), {
        attempts: 3,
        retryIf: () => false,
      });
    const plain = await agent.run((task) =>
      task.step('find', () => Promise.reject(new NotFoundException('No such order.'))),
    );
    const later = await agent.run((task) =>
      find(task).catch((error) => task.ask('Sure?').then(() => Promise.reject(error))),
    );
    for (const { id, status } of [await agent.run(find), await agent.send('yes', { taskId: later.id })]) {
      expect(status.message!.parts).toEqual(plain.status.message!.parts);
      expect(await agent.record(id)).toMatchObject({
        error: { name: 'NotFoundException', step: 'find' },
        steps: [{ attempts: 1 }],
      });
    }
  });

  it("show the caller only an unexpected error's id", async () => {
    const failed = await agent.run((task) =>
      task.step('pay', () => Promise.reject(new DeclinedError('Key sk_1 is wrong.')), { attempts: 1 }),
    );
    const { error } = await agent.record(failed.id);
    expect(error).toEqual({
      id: expect.any(String),
      name: 'DeclinedError',
      message: 'Key sk_1 is wrong.',
      step: 'pay',
    });
    expect(said(failed)).toContain(error!.id);
    expect(JSON.stringify(failed)).not.toContain('sk_1');
  });

  it("let the library's own exceptions through", async () => {
    const work = jest.fn(() => Promise.reject(new TaskRejectedException('No.')));
    const { status } = await agent.run((task) => task.step('check', work, { attempts: 3 }));
    expect([status.state, work.mock.calls.length]).toEqual(['TASK_STATE_REJECTED', 1]);
  });

  it('fail when their time is up, and abort their signal', async () => {
    const signals: AbortSignal[] = [];
    const work = ({ signal }: { signal: AbortSignal }) =>
      signals.push(signal) < 2 ? new Promise(() => {}) : `${signals[0]!.reason.name}`;
    const task = await agent.run((task) =>
      task.step('pay', work, { attempts: 2, backoffMs: 1, timeoutMs: 30 }),
    );
    expect(said(task)).toBe('TimeoutError');
  });

  it('each have their own inner steps, with the same keys', async () => {
    const done: string[] = [];
    await agent.run((task) =>
      task.step(
        'outer',
        async () => {
          await task.step('inner', ({ idempotencyKey }) => done.push(idempotencyKey));
          if (done.push('outer') < 3) throw new Error('Busy.');
        },
        { attempts: 2, backoffMs: 1 },
      ),
    );
    expect(done).toEqual([done[0], 'outer', done[0], 'outer']);
  });
});

describe('undo', () => {
  function holding(then: (task: TaskContext) => unknown) {
    const undone: string[] = [];
    const handler = async (task: TaskContext) => {
      await task.progress('Holding.');
      for (const name of ['room', 'car']) {
        const hold: string = await task.step('hold', () => name, {
          undo: (result) => undone.push(`${result} ${hold}`),
        });
      }
      return then(task);
    };
    return { undone, handler };
  }
  const BOTH = ['car car', 'room room'];

  it.each<[string, (task: TaskContext) => unknown, ((id: string) => unknown) | undefined]>([
    ['fails', () => Promise.reject(new Error('Broken.')), undefined],
    ['is rejected', () => Promise.reject(new TaskRejectedException()), undefined],
    ['is canceled at a question', (task) => task.ask('Sure?'), (id) => agent.result('CancelTask', { id })],
    ['is canceled in its sleep', (task) => task.sleep('nap', DAY), (id) => agent.tasks.cancel(id)],
    ['expires', (task) => task.waitFor('never'), () => advanceTime(agent.app, 30 * DAY)],
  ])(
    'goes newest first, and changes nothing that the caller sees, when the task %s',
    async (_, then, end) => {
      const { undone, handler } = holding(then);
      const id = await (end ? agent.untilItWaits(handler) : agent.launch(handler));
      await end?.(id);
      const ended = await agent.ended(id);
      await eventually(async () => expect(await undosOf(id)).toEqual(['done', 'done']));
      expect(undone).toEqual(BOTH);
      expect(await agent.get(id)).toEqual(ended);
    },
  );

  it('is not for a task that completes', async () => {
    const { undone, handler } = holding(() => 'done');
    const { id } = await agent.run(handler);
    await advanceTime(agent.app, DAY);
    expect([undone, await undosOf(id)]).toEqual([[], [undefined, undefined]]);
  });

  it('waits for a step that finishes after the cancel, and takes that back first', async () => {
    const [begun, finish] = [gate(), gate()];
    const { undone, handler } = holding((task) =>
      task.step('late', () => (begun.open(), finish), { undo: () => undone.push('late') }),
    );
    const id = await agent.launch(handler);
    await begun;
    expect((await agent.tasks.cancel(id)).task.status.state).toBe('TASK_STATE_CANCELED');
    finish.open();
    await eventually(async () => expect(await undosOf(id)).toEqual(['done', 'done', 'done']));
    expect(undone).toEqual(['late', ...BOTH]);
  });

  it("is tried ten times with one key, which is not the step's, and then the older ones go on", async () => {
    const keys: string[] = [];
    const { undone, handler } = holding(async (task) => {
      const undo = (_: unknown, { idempotencyKey }: any) =>
        Promise.reject(new Error(`Down ${keys.push(idempotencyKey)}.`));
      await task.step('pay', ({ idempotencyKey }) => keys.push(idempotencyKey), { undo });
      throw new TaskRejectedException();
    });
    const { id } = await agent.run(handler);
    await advanceTime(agent.app, 1000);
    expect(await undosOf(id)).toEqual(['pending', 'pending', 'pending']);
    await advanceTime(agent.app, HOUR);
    expect([await undosOf(id), undone, keys.length, new Set(keys).size]).toEqual([
      ['done', 'done', 'failed'],
      BOTH,
      11,
      2,
    ]);
    expect(agent.logs.join()).toContain(`Nothing will undo the step "pay" of task ${id}`);
  });

  it('runs for a step whose timeoutMs is no whole number', async () => {
    const undo = jest.fn();
    const { id } = await agent.run(async (task) => {
      await task.step('hold', () => 1, { undo, timeoutMs: 10_000 / 3 });
      throw new TaskRejectedException('No.');
    });
    await advanceTime(agent.app, 0);
    expect([await undosOf(id), undo.mock.calls.length]).toEqual([['done'], 1]);
  });

  it('is unknown, and logged, for a step that timed out', async () => {
    const undo = jest.fn();
    const id = await agent.untilItWaits(async (task) => {
      await task
        .step('refused', () => Promise.reject(new Error('No.')), { undo, attempts: 1 })
        .catch(() => undefined);
      await task
        .step('hung', () => new Promise(() => {}), { undo, attempts: 1, timeoutMs: 5 })
        .catch((error) => error.isUncertain);
      await task.ask('Sure?');
    });
    await agent.tasks.cancel(id);
    await advanceTime(agent.app, 0);
    const { steps } = await agent.record(id);
    expect(steps!.map(({ name, undo }) => [name, undo])).toEqual([
      ['refused', undefined],
      ['hung', 'unknown'],
    ]);
    expect(undo).not.toHaveBeenCalled();
    expect(agent.logs.filter((line) => line.includes('Nothing will undo') && line.includes(id))).toHaveLength(
      1,
    );
  });

  it('is unknown where an attempt timed out, though a later one was plainly refused', async () => {
    let made = 0;
    const reserve = () => (++made === 1 ? new Promise(() => {}) : Promise.reject(new Error('Away.')));
    const { id } = await agent.run((task) =>
      task.step('reserve', reserve, { undo: () => {}, attempts: 3, backoffMs: 1, timeoutMs: 50 }),
    );
    await eventually(async () => expect(await undosOf(id)).toEqual(['unknown']), 10_000);
    expect(made).toBe(3);
  });

  it('keeps its task from being deleted while it is pending', async () => {
    const tidy = await startHandlerApp({ retention: { finishedMs: 100 } });
    const released = gate();
    const held = await tidy.run((task) =>
      task.step('hold', () => 1, { undo: () => released }).then(() => Promise.reject(new Error('No.'))),
    );
    const other = await tidy.run(() => 'done');
    await eventually(async () => expect(await tidy.tasks.get(other.id)).toBeUndefined());
    expect(await tidy.tasks.get(held.id)).toBeDefined();
    released.open();
    await eventually(async () => expect(await tidy.tasks.get(held.id)).toBeUndefined());
    await tidy.close();
  });
});

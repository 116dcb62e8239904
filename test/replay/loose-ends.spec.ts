import { AsyncLocalStorage } from 'node:async_hooks';
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  DataPart,
  InvalidInputException,
  TaskRejectedException,
  type TaskContext,
  type TaskStore,
} from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { DAY, handlerApp, MINUTE, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { wrapStore } from '../support/unsteady-store.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();

it('is stuck, and not silent, when an event comes for a wait that a deploy has renamed', async () => {
  let name = 'settled';
  const id = await agent.untilItWaits(async (task) => {
    await task.step('pay', () => 1);
    return task.waitFor(name);
  });
  name = 'booked';
  await agent.tasks.notify(id, 'booked', 'ok');
  await eventually(
    async () => expect((await agent.record(id)).stuck?.message).toMatch(/"settled".*"booked"/),
    10_000,
  );
  await agent.tasks.resume(id);
  expect(said(await agent.ended(id))).toBe('ok');
});

it('keeps on the record a commit that was cut short and then passed over, and brings it to an operator', async () => {
  const store = sharedStore();
  const first = await startHandlerApp({ store });
  const paying = gate();
  let isRefused = false;
  const id = await first.launch(async (task) => {
    if (isRefused) throw new TaskRejectedException('No.');
    await task.step('pay', () => (paying.open(), gate()), { commit: true });
  });
  await paying;
  await first.close();

  isRefused = true;
  const second = await startHandlerApp({ store });
  expect((await second.tasks.wait(id)).stuck).toBeDefined();
  await second.tasks.resume(id);
  const { task, steps } = await second.tasks.wait(id);
  expect([task.status.state, steps]).toMatchObject(['TASK_STATE_REJECTED', [{ name: 'pay', commit: true }]]);
  expect(await store.list({ attention: ['undo'] }, { limit: 2 })).toMatchObject([{ id }]);
  await second.close();
});

it('erases a task whose step could not be undone only by force', async () => {
  const holding = gate();
  const id = await agent.launch((task) => {
    const hold = () =>
      new Promise((_, fail) => (holding.open(), task.signal.addEventListener('abort', fail)));
    return task.step('hold', hold, { undo: () => undefined });
  });
  await holding;
  await expect(agent.tasks.erase({ id })).rejects.toThrow(`could not be undone: ${id}`);
  expect((await agent.record(id)).steps).toMatchObject([{ name: 'hold', undo: 'unknown' }]);
  expect(await agent.tasks.erase({ id }, { force: true })).toBe(1);
});

it('names the new field that stops a task and an undo, and both go on once it is optional', async () => {
  const released: string[] = [];
  function deploy(store: TaskStore, Claim: z.ZodType) {
    @Controller()
    class Claims {
      @AgentSkill({ description: 'Claims.' })
      async claim(@DataPart(Claim) _: unknown, @CurrentTask() task: TaskContext) {
        await task.step('hold', () => task.id, { undo: (id) => released.push(id) });
        return task.waitFor('settled');
      }
    }
    return startApp({ controllers: [Claims], options: { store } });
  }
  const store = sharedStore();
  let app = await deploy(store, z.object({}));
  const begin = async () => {
    const { id } = (await app.tasks.start({ skillId: 'claim', input: { data: {} } })).task;
    await eventually(async () => expect((await app.tasks.get(id))!.waitingFor).toHaveLength(1));
    return id;
  };
  const [settled, canceled] = [await begin(), await begin()];
  await app.close();

  app = await deploy(store, z.object({ iban: z.string() }));
  await app.tasks.notify(settled, 'settled', 'ok');
  await app.tasks.cancel(canceled);
  expect((await app.tasks.wait(settled)).stuck?.message).toContain('iban');
  await eventually(async () =>
    expect((await app.tasks.get(canceled))!.steps![0]!.undoError).toContain('iban'),
  );
  await app.close();

  app = await deploy(store, z.object({ iban: z.string().optional() }));
  await advanceTime(app.app, MINUTE);
  await eventually(async () => expect([said(await app.get(settled)), released]).toEqual(['ok', [canceled]]));
  await app.close();
});

it('wakes at once a task that gets another event just as it is being woken', async () => {
  let interfere: (() => Promise<void>) | undefined;
  const store = wrapStore(async (method, call) => {
    const result = await call();
    const once = method === 'takeAlarms' && (result as unknown[]).length > 0 && interfere;
    if (once) await ((interfere = undefined), once());
    return result;
  });
  const app = await startHandlerApp({ store });
  const id = await app.untilItWaits((task) => task.waitFor('settled'));
  await app.tasks.notify(id, 'statement', 1);
  await advanceTime(app.app, 0);
  interfere = () => app.tasks.notify(id, 'statement', 2);
  await app.tasks.notify(id, 'settled', 'ok');
  await advanceTime(app.app, 2000);
  expect([interfere, said(await app.get(id).finally(() => app.close()))]).toEqual([undefined, 'ok']);
});

it('lets a wait last as long as the sleep that it races, but not for reminders that never end', async () => {
  const app = await startHandlerApp();
  const loan = await app.untilItWaits((task) =>
    Promise.race([task.waitFor('payoff'), task.sleep('due', 31 * DAY)]),
  );
  const forgotten = await app.untilItWaits(async (task) => {
    const paid = task.waitFor('paid');
    while (!(await Promise.race([paid, task.sleep('remind', 20 * DAY)])));
  });
  await advanceTime(app.app, 32 * DAY);
  const states = [(await app.get(loan)).status.state, (await app.get(forgotten)).status.state];
  await app.close();
  expect(states).toEqual(['TASK_STATE_COMPLETED', 'TASK_STATE_CANCELED']);
});

it('takes a deadline that has passed, as `due - Date.now()` has on a later run, for one that is up', async () => {
  const { id } = await agent.run(
    async (task) => (await task.waitFor('payoff', { timeoutMs: -2 })) ?? 'Too late.',
  );
  expect(said(await agent.ended(id))).toBe('Too late.');
});

it('replays a handler outside the async context of whoever notifies or cancels', async () => {
  const [store, context, seen] = [sharedStore(), new AsyncLocalStorage<string>(), [] as unknown[]];
  const [here, there] = [await startHandlerApp({ store }), await startHandlerApp({ store })];
  const id = await here.untilItWaits(async (task) => {
    seen.push(context.getStore());
    await task.step('hold', () => 1, { undo: () => undefined });
    await task.waitFor('paid', z.number());
  });
  await expect(context.run('bank', () => there.tasks.notify(id, 'paid', 'no number'))).rejects.toThrow(
    InvalidInputException,
  );
  await context.run('operator', () => there.tasks.cancel(id));
  await Promise.all([here.close(), there.close()]);
  expect(seen.slice(0, 3)).toStrictEqual([undefined, undefined, undefined]);
});

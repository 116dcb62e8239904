import '../support/short-lease.js';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from '../../libs/a2a/src/runtime.js';
import { eventually } from '../support/eventually.js';
import { startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';
import { wrapStore } from '../support/unsteady-store.js';

it('leaves to no operator the undo of a step that outlasts a cancel by more than a lease', async () => {
  const [store, begun, answered, undone] = [sharedStore(), gate(), gate(), [] as string[]];
  const [here, there] = [await startHandlerApp({ store }), await startHandlerApp({ store })];
  const id = await here.launch(async (task) => {
    await task.step('hold', () => 1, { undo: () => undone.push('hold') });
    await task.step('deposit', () => (begun.open(), answered), { undo: () => undone.push('deposit') });
  });
  const undos = async () => (await there.record(id)).steps!.map(({ undo }) => undo);
  await begun;
  await there.tasks.cancel(id);
  await eventually(() => expect(undone).toEqual(['hold']));
  await sleep(Number(process.env.NEST_A2A_TEST_LEASE_MS) + 1000);
  expect(await undos()).toEqual(['done', 'pending']);

  answered.open();
  await eventually(async () => expect(await undos()).toEqual(['done', 'done']));
  await Promise.all([here.close(), there.close()]);
});

it('does not end as if no event came, when a late one lands just before its last write', async () => {
  const [ending, notified] = [gate(), gate()];
  const store = wrapStore(async (method, call, [writes]: any) => {
    if (method === 'append' && writes.some(({ head }: any) => head?.state === 'TASK_STATE_COMPLETED')) {
      ending.open();
      await notified;
    }
    return call();
  });
  const app = await startHandlerApp({ store });
  const id = await app.launch(async (task) => (await task.waitFor('paid', { timeoutMs: 1 })) ?? 'Not paid.');
  await ending;
  await app.tasks.notify(id, 'paid', 100);
  notified.open();
  const { stuck, task } = await app.tasks.wait(id);
  expect([stuck?.message, task.artifacts]).toEqual([expect.stringContaining('"paid" came after'), undefined]);
  await app.close();
});

it('undoes a step that ended, after a cancel, while the store was away', async () => {
  const [begun, answered] = [gate(), gate()];
  let isAway = false;
  const store = wrapStore((_, call) => (isAway ? Promise.reject(new Error('Away.')) : call()));
  const app = await startHandlerApp({ store });
  const { cleanUp } = app.app.get(Runtime).engine;
  const id = await app.launch((task) =>
    task.step('deposit', () => (begun.open(), answered), { undo: () => undefined }),
  );
  await begun;
  await app.tasks.cancel(id);
  isAway = true;
  answered.open();
  await eventually(() => expect(cleanUp.busy).toBe(0));
  isAway = false;
  await eventually(
    async () => expect((await app.record(id)).steps).toMatchObject([{ undo: 'done' }]),
    10_000,
  );
  await app.close();
});

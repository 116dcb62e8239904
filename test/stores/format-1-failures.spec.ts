import { memoryStore } from 'nest-a2a';
import { said, startHandlerApp } from '../support/handler-app.js';

const key = (name: string) => `/"${name}"#0`;
const failed = { type: 'step-failed', key: key('rates'), failure: { name: 'Error', message: 'Down.' } };

// Release 0.1.0 tried a failed step that had no `attempts` again on each run, so its log has several ends of one step.
it.each([
  ['failed again', failed, 'no rates, paid'],
  ['succeeded', { type: 'step', key: key('rates'), result: 'rates' }, 'rates, paid'],
])('goes on with a task whose failed step had %s on a later run', async (_, again, result) => {
  const [store, work] = [memoryStore(), jest.fn()];
  const app = await startHandlerApp({ store });
  let isOld = true;
  const id = await app.untilItWaits(async (task) => {
    if (isOld) return task.waitFor('never');
    const rates = await task.step('rates', work).catch(() => 'no rates');
    const paid = await task.step('pay', work);
    for (const name of ['packed', 'shipped', 'delivered']) await task.waitFor(name);
    return [rates, paid].join(', ');
  });
  isOld = false;
  const wait = (name: string) => [
    { type: 'wait', key: `event "${name}"#0`, at: Date.now() },
    { type: 'suspended', waits: [{ kind: 'event', key: `event "${name}"#0`, name }] },
  ];
  const rerun = (name: string, event: number) => [
    { type: 'event', name, at: Date.now() },
    { type: 'resumed', id: name, at: Date.now() },
    ...(event === 0 ? [failed] : [again]),
    { type: 'wait-over', key: `event "${name}"#0`, event },
  ];
  const entries = [
    { type: 'reopened', keys: ['event "never"#0'] },
    failed,
    { type: 'went-on' },
    { type: 'step', key: key('pay'), result: 'paid' },
    ...wait('packed'),
    ...rerun('packed', 0),
    ...wait('shipped'),
    ...rerun('shipped', 1),
    ...wait('delivered'),
  ];
  await store.append([
    { taskId: id, after: 'unfinished', entries: entries.map((one) => JSON.stringify(one)) },
  ]);
  await app.tasks.notify(id, 'delivered');
  const { task, stuck } = await app.tasks.wait(id);
  await app.close();
  expect([stuck?.message, said(task), work.mock.calls]).toEqual([undefined, result, []]);
});

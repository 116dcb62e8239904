import type { StepOptions, TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { DAY, handlerApp, HOUR } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
const cancel = (id: string) => agent.result('CancelTask', { id });

function refund(pay: () => unknown, options: StepOptions = { commit: true }) {
  const undone: string[] = [];
  const handler = async (task: TaskContext) => {
    await task.step('hold', () => 'hold', { undo: (what) => undone.push(what) });
    await task.step('pay', pay, options);
    await task.step('mail', () => 'mail', { undo: (what) => undone.push(what) });
    await task.waitFor('settled');
  };
  return { undone, handler };
}

it("refuses a caller's cancel from when its work begins", async () => {
  const [begun, paid] = [gate(), gate()];
  const id = await agent.launch(refund(() => (begun.open(), paid)).handler);
  await begun;
  await expect(cancel(id)).rejects.toMatchObject({ code: -32002 });
  paid.open();
  await agent.waiting(id);
  await expect(cancel(id)).rejects.toMatchObject({ code: -32002 });
});

it('and a cancel never both win', async () => {
  const races = Array.from({ length: 40 }, async (_, n) => {
    const [go, pay] = [gate(), jest.fn()];
    const id = await agent.launch((task) => go.then(() => refund(pay).handler(task)));
    setTimeout(() => go.open(), n);
    const isCanceled = await cancel(id).then(Boolean, () => false);
    return () => [isCanceled, pay.mock.calls.length];
  });
  const results = await Promise.all(races);
  await advanceTime(agent.app, HOUR);
  expect(results.map((read) => read()).filter(([isCanceled, paid]) => paid !== (isCanceled ? 0 : 1))).toEqual(
    [],
  );
});

it.each<[string, (id: string) => Promise<unknown>]>([
  ['the app cancels', (id) => agent.tasks.cancel(id)],
  ['the task expires', () => advanceTime(agent.app, 31 * DAY)],
])('keeps earlier steps, and undoes later ones, when %s', async (_, end) => {
  const { undone, handler } = refund(() => 1);
  await end(await agent.untilItWaits(handler));
  await advanceTime(agent.app, HOUR);
  expect(undone).toEqual(['mail']);
});

it.each<[string, () => unknown, string[]]>([
  ['is refused', () => Promise.reject(new Error('No funds.')), ['hold']],
  ['times out', () => gate(), []],
  [
    'loses its connection',
    () => Promise.reject(new TypeError('fetch failed', { cause: { code: 'ECONNRESET' } })),
    [],
  ],
  ['gets a 504', () => Promise.reject(Object.assign(new Error('Gateway'), { status: 504 })), []],
  [
    'gets a 500 through axios',
    () => Promise.reject(Object.assign(new Error('No'), { response: { status: 500 } })),
    [],
  ],
  ['names a 502 in its message', () => Promise.reject(new Error('The bank said 502.')), []],
  ['names a sum of 500', () => Promise.reject(new Error('No funds for 500.')), ['hold']],
  ['gets a 402', () => Promise.reject(Object.assign(new Error('No'), { statusCode: 402 })), ['hold']],
  ["gets an SDK's own error", () => Promise.reject(new (class BankConnectionError extends Error {})()), []],
  [
    'never connects',
    () =>
      Promise.reject(
        new (class BankConnectionError extends Error {})('No', { cause: { code: 'ECONNREFUSED' } }),
      ),
    ['hold'],
  ],
])('has earlier steps undone only if it fails for certain: it %s', async (_, pay, expected) => {
  const { undone, handler } = refund(pay, { commit: true, timeoutMs: 50 });
  await agent.run(handler);
  await advanceTime(agent.app, HOUR);
  expect(undone).toEqual(expected);
});

it('counts for a task that paid before a deploy made the step one', async () => {
  const options: StepOptions = {};
  const { undone, handler } = refund(() => 1, options);
  const id = await agent.untilItWaits(handler);
  options.commit = true;
  await cancel(id);
  await advanceTime(agent.app, HOUR);
  expect(undone).toEqual(['mail']);
});

it('gives an undo the time limit of its step, and lets an operator have it tried again', async () => {
  let hangs = true;
  const undo = () => (hangs ? gate() : undefined);
  const id = await agent.untilItWaits((task) =>
    task.step('hold', () => 1, { undo, timeoutMs: 20 }).then(() => task.ask('Sure?')),
  );
  await cancel(id);
  await advanceTime(agent.app, HOUR);
  expect((await agent.record(id)).steps).toMatchObject([
    { undo: 'failed', undoError: expect.stringContaining('timeout') },
  ]);
  hangs = false;
  await agent.tasks.resume(id);
  await advanceTime(agent.app, 0);
  expect((await agent.record(id)).steps).toMatchObject([{ undo: 'done' }]);
});

it.each([
  ['The bank said 504.', 'true'],
  ['No funds.', 'false'],
])('tells a catch, on every run, whether a failure leaves doubt: %s', async (message, isUncertain) => {
  const seen: unknown[] = [];
  const { id } = await agent.run(async (task) => {
    await task
      .step('pay', () => Promise.reject(new Error(message)))
      .catch((error) => seen.push(String(error.isUncertain)));
    await task.ask('Go on?');
  });
  await agent.send('yes', { taskId: id });
  expect(seen).toEqual([isUncertain, isUncertain]);
});

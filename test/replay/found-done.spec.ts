import type { StepRun, TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { DAY, handlerApp, said } from '../support/handler-app.js';

const agent = handlerApp();
const receipt = { reference: 'tx_81', at: new Date(0) };
type Receipt = typeof receipt;

/** A bank that pays, and whose first answer is lost. */
function bank() {
  const keys: (string | undefined)[] = [];
  const pay = (key?: string) =>
    keys.push(key) === 1 ? Promise.reject<Receipt>(new Error('It timed out.')) : Promise.resolve(receipt);
  return { keys, keyless: () => pay(), keyed: ({ idempotencyKey }: StepRun) => pay(idempotencyKey) };
}
const report = ({ reference, at }: Receipt) => `${reference} at ${at.getTime()}`;

describe.each<[string, string, (task: TaskContext, work: () => Promise<Receipt>) => Promise<Receipt>]>([
  ['a commit', 'pay', (task, work) => task.step('pay', work, { commit: true })],
  [
    'a commit inside a step',
    'checkout / pay',
    (task, work) => task.step('checkout', () => task.step('pay', work, { commit: true })),
  ],
  [
    'a step inside a commit',
    'checkout / pay',
    (task, work) => task.step('checkout', () => task.step('pay', work), { commit: true }),
  ],
  [
    'a commit around a step',
    'checkout',
    (task, work) => task.step('checkout', () => task.step('pay', work), { commit: true }),
  ],
])('%s that may be done, and takes no key,', (_, name, pay) => {
  const done = { [name]: receipt };

  async function fail() {
    const { keys, keyless } = bank();
    const { id } = await agent.run(async (task) => report(await pay(task, keyless)));
    return { id, keys };
  }

  it('is marked on the record, and tried again only by force', async () => {
    const { id, keys } = await fail();
    expect((await agent.record(id)).steps).toContainEqual(
      expect.objectContaining({ name, isUncertain: true }),
    );
    await expect(agent.tasks.retry(id)).rejects.toThrow('could do it twice');
    expect(keys).toHaveLength(1);
    await agent.ended((await agent.tasks.retry(id, { force: true })).task.id);
    expect(keys).toHaveLength(2);
  });

  it('is not tried again by a retry that is given its result', async () => {
    const { id, keys } = await fail();
    const { task, steps } = await agent.tasks.wait((await agent.tasks.retry(id, { done })).task.id);
    expect([said(task), keys.length]).toEqual(['tx_81 at 0', 1]);
    expect(steps!.find((step) => step.name === name)).toMatchObject({
      state: 'done',
      isUncertain: undefined,
    });
  });

  it('lets a task that is stuck in its catch go on as if it had succeeded', async () => {
    const [{ keys, keyless }, voucher] = [bank(), jest.fn()];
    const id = await agent.launch(async (task) => {
      const paid = await pay(task, keyless).catch(() => task.step('voucher', voucher));
      await task.waitFor('settled');
      return report(paid);
    });
    expect((await agent.tasks.wait(id)).stuck?.message).toContain('`done`');
    await agent.tasks.resume(id, { done, by: { id: 'operator' } });
    await agent.waiting(id);
    expect((await agent.record(id)).task.status.message).toBeUndefined();
    await agent.tasks.notify(id, 'settled');
    expect([said(await agent.ended(id)), keys.length, voucher.mock.calls]).toEqual(['tx_81 at 0', 1, []]);
  });
});

it('gives a retry the result of an inner step by its own name', async () => {
  const { keys, keyless } = bank();
  const { id } = await agent.run((task) =>
    task.step('checkout', () => task.step('pay', keyless, { commit: true })).then(report),
  );
  const { task } = await agent.tasks.retry(id, { done: { pay: receipt } });
  expect([said(await agent.ended(task.id)), keys.length]).toEqual(['tx_81 at 0', 1]);
});

const send = (..._given: unknown[]) => Promise.reject(new Error('It timed out.'));

it.each<[string, (step: StepRun) => unknown, boolean]>([
  ['only the signal, by a pattern', ({ signal }) => send(signal), false],
  ['only the signal, by name', async (step) => send(step.signal), false],
  ['the key, by a pattern', ({ signal, idempotencyKey: key }) => send(signal, key), true],
  ['the key, by name', (step) => send(step.signal, step.idempotencyKey), true],
  ['all that it is given', (step) => send({ ...step }), true],
  ['the rest of it', ({ signal, ...rest }) => send(signal, rest), true],
  ['what it likes, out of sight', ((step: StepRun) => send(step)).bind(null), true],
])('retries with no force a commit in doubt that takes %s', async (_, work, isRetried) => {
  const { id } = await agent.run((task) => task.step('pay', work, { commit: true }));
  expect(await agent.tasks.retry(id).then(Boolean, () => false)).toBe(isRetried);
});

it('tries a commit that takes its key again with no force', async () => {
  const { keys, keyed } = bank();
  const { id } = await agent.run((task) => task.step('pay', keyed, { commit: true }).then(report));
  expect(said(await agent.ended((await agent.tasks.retry(id)).task.id))).toBe('tx_81 at 0');
  expect(keys).toEqual([keys[0], keys[0]]);
});

it('refuses results for a task that has been retried, and names the retry', async () => {
  const { id } = await agent.run((task) =>
    task.step('pay', (_step) => Promise.reject(new Error('It timed out.'))),
  );
  const { task } = await agent.tasks.retry(id);
  await expect(agent.tasks.retry(id, { done: { pay: receipt } })).rejects.toThrow(task.id);
});

it('undoes a step that was found done, with that result, if the retry does not complete', async () => {
  const [{ keyed }, undo] = [bank(), jest.fn()];
  const { id } = await agent.run((task) => task.step('fee', keyed, { undo }).then(() => task.ask('Go on?')));
  const { task } = await agent.tasks.wait((await agent.tasks.retry(id, { done: { fee: receipt } })).task.id);
  await agent.tasks.cancel(task.id);
  await advanceTime(agent.app, DAY);
  expect(undo.mock.calls.map(([result]) => result)).toEqual([receipt]);
});

it('stops again at a second commit in doubt that it was not told of', async () => {
  const banks = [bank(), bank()];
  const id = await agent.launch(async (task) => {
    const pays = banks.map(({ keyless }, n) => task.step(`pay ${n}`, keyless, { commit: true }));
    return (await Promise.allSettled(pays)).map(({ status }) => status).join(' ');
  });
  await agent.tasks.wait(id);
  await agent.tasks.resume(id, { done: { 'pay 0': receipt } });
  expect((await agent.tasks.wait(id)).stuck?.message).toContain('"pay 1"');
  await agent.tasks.resume(id, { force: true });
  expect(said(await agent.ended(id))).toBe('fulfilled rejected');
});

it.each<[string, string, string]>([
  ['is misspelt', 'pya', 'It timed out.'],
  ['has a result', 'hold', 'It timed out.'],
  ['has failed for certain', 'pay', 'No funds.'],
  ['the handler has gone on from', 'rates', 'It timed out.'],
])('refuses a result for a step that %s', async (_, name, message) => {
  const { id } = await agent.run(async (task) => {
    await task.step('rates', () => Promise.reject(new Error('It timed out.'))).catch(() => undefined);
    await task.step('hold', () => 1);
    await task.step('pay', () => Promise.reject(new Error(message)));
  });
  await expect(agent.tasks.retry(id, { done: { [name]: 1 } })).rejects.toThrow('steps in doubt');
  await expect(agent.tasks.resume(id, { done: { [name]: 1 } })).rejects.toThrow('A2aTasks.retry()');
  expect((await agent.record(id)).retriedAs).toBeUndefined();
});

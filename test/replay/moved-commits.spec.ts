import type { TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
type Pay = (name: string, options?: { added: true }) => Promise<unknown>;
type Deployed = (task: TaskContext, pay: Pay) => Promise<unknown>;

/** A task pays and waits for an event, which comes after a deploy. */
async function afterDeploy(deployed: Deployed) {
  const paid: string[] = [];
  const first: Deployed = (task, pay) => pay('advance').then(() => task.waitFor('inspected'));
  const code = { handler: first };
  const id = await agent.untilItWaits((task) =>
    code.handler(task, (name, options) =>
      task.step(name, () => paid.push(name), { commit: true, ...options }),
    ),
  );
  code.handler = deployed;
  await agent.tasks.notify(id, 'inspected');
  return { id, paid, rollBack: () => (code.handler = first), ...(await agent.tasks.wait(id)) };
}

describe.each<[string, Deployed, string]>([
  [
    'moves a commit below a wait, under another name',
    (task, pay) => task.waitFor('inspected').then(() => pay('final')),
    'final',
  ],
  [
    'replaces a commit by one that is added',
    (task, pay) => pay('wire', { added: true }).then(() => task.waitFor('inspected')),
    'wire',
  ],
  [
    'wraps a commit in a step that is added',
    (task, pay) =>
      task.step('fund', () => pay('advance'), { added: true }).then(() => task.waitFor('inspected')),
    'advance',
  ],
])('a deploy that %s', (_, deployed, second) => {
  it('stops the task before it pays again, until that is taken back', async () => {
    const { id, paid, stuck, rollBack } = await afterDeploy(deployed);
    expect([stuck?.message, paid]).toEqual([expect.stringContaining('may be the same commit'), ['advance']]);
    rollBack();
    await advanceTime(agent.app, HOUR);
    expect([(await agent.ended(id)).status.state, paid]).toEqual(['TASK_STATE_COMPLETED', ['advance']]);
  });

  it('pays again if an operator forces that', async () => {
    const { id, paid } = await afterDeploy(deployed);
    await agent.tasks.resume(id, { force: true });
    expect([(await agent.ended(id)).status.state, paid]).toEqual([
      'TASK_STATE_COMPLETED',
      ['advance', second],
    ]);
  });
});

it('does commits that are added below a recorded one', async () => {
  const { task, paid } = await afterDeploy(async (task, pay) => {
    await pay('advance');
    for (const name of ['fee', 'tax']) await pay(name, { added: true });
    await task.waitFor('inspected');
    await pay('final');
  });
  expect([task.status.state, paid]).toEqual(['TASK_STATE_COMPLETED', ['advance', 'fee', 'tax', 'final']]);
});

it('needs one resume for a step that is added, with no mark, above steps and an answer', async () => {
  const [code, done] = [{ checks: false }, [] as string[]];
  const id = await agent.untilItWaits(async (task) => {
    for (const name of code.checks ? ['check', 'hold'] : ['hold'])
      await task.step(name, () => done.push(name));
    await task.ask('Pay?');
    await task.step('pay', () => done.push('pay'), { commit: true });
  });
  code.checks = true;
  await agent.tasks.answer(id, 'yes');
  await agent.tasks.wait(id);
  await agent.tasks.resume(id);
  expect([(await agent.ended(id)).status.state, done]).toEqual([
    'TASK_STATE_COMPLETED',
    ['hold', 'check', 'pay'],
  ]);
});

describe.each<[string, (task: TaskContext) => unknown]>([
  ['returns', () => 'Nothing was paid.'],
  [
    'streams',
    async function* () {
      yield 'Nothing was paid.';
    },
  ],
])('a deploy that %s above a commit which was cut off', (_, early) => {
  it('publishes no result, and needs force to complete', async () => {
    const [store, paying] = [sharedStore(), gate()];
    let isDeployed = false;
    const first = await startHandlerApp({ store });
    const id = await first.untilItWaits(async (task) => {
      await task.waitFor('approved');
      if (isDeployed) return early(task);
      return task.step('pay', () => (paying.open(), gate()), { commit: true });
    });
    await first.tasks.notify(id, 'approved');
    await paying;
    await first.close();

    isDeployed = true;
    const second = await startHandlerApp({ store });
    const { task, stuck } = await second.tasks.wait(id);
    expect([task.artifacts, stuck?.message]).toEqual([
      undefined,
      expect.stringMatching(/"pay", whose commit/),
    ]);
    await expect(second.tasks.resume(id)).rejects.toThrow('force: true');
    await second.tasks.resume(id, { force: true });
    expect(said(await second.ended(id))).toBe('Nothing was paid.');
    await second.close();
  });
});

it('does not complete without a commit that a deploy has dropped from its loop, until that is taken back', async () => {
  let skus = ['A', 'cold', 'B'];
  const bank = jest.fn(() => 5000);
  const id = await agent.untilItWaits(async (task) => {
    let cents = 0;
    for (const sku of skus) cents += await task.step(`pay ${sku}`, bank, { commit: true });
    await task.waitFor('settled');
    return `Paid ${cents}.`;
  });
  skus = ['A', 'B'];
  await agent.tasks.notify(id, 'settled');
  const { task, stuck } = await agent.tasks.wait(id);
  expect([task.artifacts, stuck?.message]).toEqual([
    undefined,
    expect.stringMatching(/"pay cold", whose commit/),
  ]);
  skus = ['A', 'cold', 'B'];
  await advanceTime(agent.app, HOUR);
  expect([said(await agent.ended(id)), bank.mock.calls.length]).toEqual(['Paid 15000.', 3]);
});

it('does not report that nothing was paid when a plain resume has taken the task past its commit', async () => {
  const { id } = await afterDeploy((task) => task.step('mail', () => 1).then(() => 'Nothing was paid.'));
  await agent.tasks.resume(id);
  const { task, stuck } = await agent.tasks.wait(id);
  expect([task.artifacts, stuck?.message]).toEqual([
    undefined,
    expect.stringMatching(/"advance", whose commit/),
  ]);
  await agent.tasks.cancel(id);
});

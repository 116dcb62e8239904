import { setTimeout as sleep } from 'node:timers/promises';
import { TaskRejectedException, type TaskContext } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { handlerApp, MINUTE, said, startHandlerApp } from '../support/handler-app.js';

const agent = handlerApp();
const retried = async (id: string) => agent.tasks.wait((await agent.tasks.retry(id)).task.id);

/** Work that fails at these of its calls, counted from 1. */
function failingAt(...calls: number[]) {
  let call = 0;
  return () => (calls.includes(++call) ? Promise.reject(new Error('Down.')) : 'ok');
}

describe('a retry', () => {
  it('takes no late event about a step that was undone', async () => {
    let charges = 0;
    const id = await agent.untilItWaits(async (task) => {
      await task.step('deposit', () => ({ id: `ch_${++charges}`, cents: 5000, card: 'card_7' }), {
        undo() {},
      });
      const event = await task.waitFor('paid', { timeoutMs: MINUTE });
      if (!event) throw new Error('Not confirmed.');
      return (event as { id: string }).id;
    });
    await advanceTime(agent.app, 2 * MINUTE);
    const retry = (await agent.tasks.retry(id)).task.id;
    await agent.waiting(retry);
    const paid = (id: string) => ({ id, cents: 5000, card: 'card_7' });
    for (const to of [id, retry])
      await expect(agent.tasks.notify(to, 'paid', paid('ch_1'))).rejects.toThrow('about ch_1');
    await agent.tasks.notify(id, 'paid', paid('ch_2'));
    expect(said(await agent.ended(retry))).toBe('ch_2');
  });

  it('gets back through a step and the answer that followed it', async () => {
    const pay = failingAt(1);
    const { id } = await agent.run(async (task) => {
      await task.step('load', () => 1);
      return `${await task.ask('Pay?')} ${await task.step('pay', pay)}`;
    });
    await agent.send('yes', { taskId: id });
    expect(said((await retried(id)).task)).toBe('yes ok');
  });

  it('keeps a failure that the work of the failed step went on from', async () => {
    const [card, ship, invoice] = [jest.fn(failingAt(1)), failingAt(1), jest.fn(() => 'invoiced')];
    const { id } = await agent.run((task) =>
      task.step('order', async () => {
        const paid = await task.step('card', card).catch(() => task.step('invoice', invoice));
        return `${String(paid)} ${await task.step('ship', ship)}`;
      }),
    );
    expect(said((await retried(id)).task)).toBe('invoiced ok');
    expect([card.mock.calls.length, invoice.mock.calls.length]).toEqual([1, 1]);
  });

  it('is not refused for a step that a parallel branch began before the failure was known', async () => {
    const pay = failingAt(1);
    const { id } = await agent.run(async (task) => {
      const mail = () => task.step('mail', () => sleep(5, 'mailed'));
      return (await Promise.all([task.step('load', () => 1).then(mail), task.step('pay', pay)])).join(' ');
    });
    await sleep(50);
    expect(said((await retried(id)).task)).toBe('mailed ok');
  });

  it('does an undone step again in its old place, so that each branch gets its own results', async () => {
    const pay = failingAt(1);
    const { id } = await agent.run(async (task) => {
      const second = (word: string) => () => task.step('work', () => sleep(80, word));
      const words = await Promise.all([
        task.step('hold', () => sleep(5), { undo() {} }).then(second('held')),
        task.step('load', () => sleep(40)).then(second('loaded')),
      ]);
      return [...words, await task.step('pay', pay)].join(' ');
    });
    expect(said((await retried(id)).task)).toBe('held loaded ok');
  });

  it('ends where an undone step fails this time, and can be retried in turn', async () => {
    const [hold, pay, load] = [failingAt(2), failingAt(1), jest.fn()];
    const { id } = await agent.run(async (task) => {
      await task.step('hold', hold, { undo() {} });
      await task.step('load', load);
      return task.step('pay', pay);
    });
    const second = await retried(id);
    expect([second.task.status.state, second.error?.step]).toEqual(['TASK_STATE_FAILED', 'hold']);
    expect([said((await retried(second.task.id)).task), load.mock.calls.length]).toEqual(['ok', 1]);
  });

  it('ends as the handler says where it puts that failure in its own words', async () => {
    const hold = failingAt(2);
    const { id } = await agent.run(async (task) => {
      await task
        .step('hold', hold, { undo() {} })
        .catch(() => Promise.reject(new TaskRejectedException('Sold out.')));
      await task.step('load', () => 1);
      return task.step('pay', failingAt(1));
    });
    expect(said((await retried(id)).task)).toBe('Sold out.');
  });
});

it('tries an added step again that has failed in passing, and undoes nothing meanwhile', async () => {
  const app = await startHandlerApp();
  const undo = jest.fn();
  let top: (task: TaskContext) => unknown = () => undefined;
  const id = await app.untilItWaits(async (task) => {
    await top(task);
    await task.step('hold', () => 1, { undo });
    return task.waitFor('paid');
  });
  const audit = failingAt(1);
  top = (task) => task.step('audit', audit, { added: true });
  await app.tasks.notify(id, 'paid', 'done');
  expect((await app.tasks.wait(id)).stuck?.message).toContain('Down.');
  await advanceTime(app.app, MINUTE);
  expect([said(await app.get(id)), undo.mock.calls]).toEqual(['done', []]);
  await app.close();
});

it.each([
  ['all', []],
  ['any', ['late']],
] as const)(
  "keeps what Promise.%s leaves running in a step out of the handler's own steps",
  async (name, late) => {
    const done: string[] = [];
    const { id } = await agent.run(async (task) => {
      const slow = task.step.bind(task, 'slow', () => sleep(10));
      const mail = (word: string) => task.step('mail', () => (done.push(word), word));
      const first = () => task.step('first', failingAt(name === 'all' ? 1 : 0));
      await task
        .step('both', () => (Promise[name] as any).call(Promise, [first(), slow().then(() => mail('late'))]))
        .catch(() => undefined);
      await task.step('pause', () => sleep(60));
      return `${await mail('own')} ${await task.ask('Go on?')}`;
    });
    expect([said(await agent.send('yes', { taskId: id })), done]).toEqual(['own yes', [...late, 'own']]);
  },
);

it('records the failure of a step whose retryIf throws', async () => {
  const work = jest.fn(failingAt(1));
  const retryIf = (error: any) => error.response.status >= 500;
  const { id } = await agent.run(async (task) => {
    const word = await task
      .step('card', work, { attempts: 2, retryIf })
      .catch(({ message }: Error) => message);
    return `${String(word)} ${await task.ask('Invoice?')}`;
  });
  expect([said(await agent.send('yes', { taskId: id })), work.mock.calls.length]).toEqual(['Down. yes', 1]);
});

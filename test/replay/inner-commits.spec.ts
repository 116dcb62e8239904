import type { StepRun, TaskContext } from 'nest-a2a';
import { handlerApp, said } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';

const agent = handlerApp();
const TWICE = { attempts: 2, backoffMs: 1 };

function failsOnce(status = 503) {
  return jest.fn().mockRejectedValueOnce(Object.assign(new Error('Down.'), { status }));
}

describe('the next attempt of a step with a commit inside', () => {
  it.each([
    ['is done', 200, ['1 to quote 1']],
    ['may be done', 504, ['1 to quote 1', '1 to quote 1']],
    ['has failed for certain', 503, ['1 to quote 1', '1 to quote 2']],
  ])('keeps what led up to it, unless it has failed for certain: it %s', async (_, status, expected) => {
    const [paid, keys, mail] = [[] as string[], new Set<string>(), failsOnce()];
    const bank = status === 200 ? jest.fn() : failsOnce(status);
    let quotes = 0;
    const checkout = async (task: TaskContext) => {
      const quote = await task.step('quote', () => ++quotes);
      const pay = ({ idempotencyKey }: StepRun) => (
        paid.push(`${keys.add(idempotencyKey).size} to quote ${quote}`),
        bank()
      );
      await task.step('bank', () => task.step('pay', pay, { commit: true }));
      if (status === 200) await task.step('mail', mail);
      return 'Paid.';
    };
    const task = await agent.run((task) => task.step('checkout', () => checkout(task), TWICE));
    expect([said(task), paid]).toEqual(['Paid.', expected]);
  });

  it('tries again a parallel step that failed before the commit was done', async () => {
    const [pay, mail, failed] = [jest.fn(), failsOnce(), gate()];
    const checkout = async (task: TaskContext) => {
      const paying = task.step('pay', () => failed.then(pay), { commit: true });
      await task.step('mail', mail).finally(() => (failed.open(), paying));
      return 'Paid.';
    };
    const task = await agent.run((task) => task.step('checkout', () => checkout(task), TWICE));
    expect([said(task), pay.mock.calls.length, mail.mock.calls.length]).toEqual(['Paid.', 1, 2]);
  });

  it.each([[false], [true]])(
    'is stuck if it comes to other work in its place (within another step: %s)',
    async (isNested) => {
      const [pay, mail] = [jest.fn(), failsOnce()];
      let quotes = 0;
      const checkout = async (task: TaskContext) => {
        const name = `pay quote ${++quotes}`;
        await (isNested
          ? task.step(name, () => task.step('pay', pay, { commit: true }))
          : task.step(name, pay, { commit: true }));
        await mail();
      };
      const id = await agent.launch((task) => task.step('checkout', () => checkout(task), TWICE));
      expect((await agent.tasks.wait(id)).stuck?.message).toContain('may be the same commit');
      expect(pay).toHaveBeenCalledTimes(1);
      await agent.tasks.cancel(id);
    },
  );
});

import { ConflictException } from '@nestjs/common';
import { TaskRejectedException, type TaskContext } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { HOUR, handlerApp, said } from '../support/handler-app.js';

const agent = handlerApp();

/** Asks for each sum in turn, and gives up on one after an hour. */
function offers(paid: number[], sums = [10, 9000], options: object = {}) {
  return async (task: TaskContext) => {
    for (const [index, cents] of sums.entries()) {
      const answer = await task.ask(`Pay ${cents}?`, { timeoutMs: HOUR, ...options });
      if (answer === 'yes') return task.step(`pay ${index}`, () => String(paid.push(cents)));
    }
    throw new TaskRejectedException('Nothing was paid.');
  };
}

async function afterTheDeadline(handler: (task: TaskContext) => unknown) {
  const { id } = await agent.run(handler);
  const first = (await agent.record(id)).question!.id;
  await advanceTime(agent.app, HOUR);
  const second = (await agent.tasks.wait(id)).question!.id;
  expect(second).not.toBe(first);
  return { id, first, second };
}

const naming = (taskId: string, answersQuestion: string) => ({
  taskId,
  message: { metadata: { answersQuestion } },
});

describe("a caller's answer, after one question has given way to another", () => {
  it('is not used if it names none, and the next one is', async () => {
    const paid: number[] = [];
    const { id } = await afterTheDeadline(offers(paid));
    expect(said(await agent.send('yes', { taskId: id }))).toMatch(/^Pay 9000\?[^]*question has changed/);
    expect(paid).toEqual([]);
    await agent.send('yes', { taskId: id });
    expect(paid).toEqual([9000]);
  });

  it('counts only for the question that it names', async () => {
    const paid: number[] = [];
    const { id, first } = await afterTheDeadline(offers(paid));
    for (const _ of [1, 2]) await agent.send('yes', naming(id, first));
    expect(paid).toEqual([]);

    const other = await afterTheDeadline(offers(paid));
    await agent.send('yes', naming(other.id, other.second));
    expect(paid).toEqual([9000]);
  });

  it('counts at once where the same is asked again', async () => {
    const paid: number[] = [];
    const { id } = await afterTheDeadline(offers(paid, [10, 10]));
    await agent.send('yes', { taskId: id });
    expect(paid).toEqual([10]);
  });

  it('is not used where the words are the same, and are about something else', async () => {
    const { id } = await afterTheDeadline(async (task) => {
      await task.ask('Pay?', { about: 'A', timeoutMs: HOUR });
      return task.ask('Pay?', { about: 'B' });
    });
    expect(said(await agent.send('yes', { taskId: id }))).toContain('question has changed');
  });

  it('is not used where the app has answered the first', async () => {
    const paid: number[] = [];
    const { id } = await agent.run(offers(paid));
    await agent.tasks.answer(id, 'no');
    await agent.tasks.wait(id);
    await agent.send('yes', { taskId: id });
    expect(paid).toEqual([]);
  });

  it("counts at once after a question that was the app's", async () => {
    const { id } = await afterTheDeadline(async (task) => {
      await task.ask('Discount?', { answeredBy: 'app', timeoutMs: HOUR });
      return task.ask('Pay?');
    });
    expect(said(await agent.send('yes', { taskId: id }))).toBe('yes');
  });

  it('from the client is for the question that the client had', async () => {
    const paid: number[] = [];
    const client = connectAgent({ url: agent.url });
    const { id } = await agent.run(offers(paid));
    const stale = await client.wait(id);
    await advanceTime(agent.app, HOUR);
    await agent.tasks.wait(id);
    for (const _ of [1, 2]) await stale.question!.answer('yes');
    expect(paid).toEqual([]);

    const other = await afterTheDeadline(offers(paid));
    await (await client.wait(other.id)).question!.answer('yes');
    expect(paid).toEqual([9000]);
  });
});

it("the app's answer has to name its question, once another has passed its deadline", async () => {
  const paid: number[] = [];
  const { id, second } = await afterTheDeadline(offers(paid, [10, 9000], { answeredBy: 'app' }));
  await expect(agent.tasks.answer(id, 'yes')).rejects.toThrow(ConflictException);
  await agent.tasks.answer(id, 'yes', { questionId: second });
  await agent.tasks.wait(id);
  expect(paid).toEqual([9000]);
});

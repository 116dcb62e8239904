import { setTimeout as sleep } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { IsDate, MinDate } from 'class-validator';
import { AgentSkill, CurrentTask, DataPart, InvalidInputException, TaskContext, type Schema } from 'nest-a2a';
import { advanceTime } from 'nest-a2a/testing';
import { z } from 'zod';
import { startApp } from '../support/app.js';
import { DAY, handlerApp, HOUR, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';

// Rules that JSON Schema cannot express, which only the handler's own schema has.

const agent = handlerApp();

class When {
  @IsDate() @MinDate(() => new Date()) payAt!: Date;
}
const ZodWhen = z.object({ payAt: z.coerce.date().refine((date) => date > new Date()) });

describe.each<[string, Schema<When>]>([
  ['class-validator', When],
  ['Zod', ZodWhen],
])('a date that has to be in the future, by %s,', (_, schema) => {
  const soon = () => ({ payAt: new Date(Date.now() + 1500).toISOString() });
  const until = ({ payAt }: { payAt: string }) => sleep(Date.parse(payAt) - Date.now() + 20);

  it.concurrent.each(['an answer', 'an event'])('stays valid in %s once it has passed', async (kind) => {
    const id = await agent.untilItWaits(async (task) => {
      await task.step('reserve', () => 1);
      const { payAt } = await (kind === 'an answer'
        ? task.ask('When?', schema)
        : task.waitFor('date', schema));
      await task.sleep('due', payAt);
      await task.waitFor('go');
      return 'Paid.';
    });
    const data = soon();
    await (kind === 'an answer' ? agent.tasks.answer(id, { data }) : agent.tasks.notify(id, 'date', data));
    await until(data);
    await agent.tasks.notify(id, 'go');
    expect(said(await agent.ended(id))).toBe('Paid.');
  });

  it.concurrent('stays valid in the input', async () => {
    @Controller()
    class Grants {
      @AgentSkill({ description: 'Pays later.' })
      pay(@DataPart(schema) _when: When, @CurrentTask() task: TaskContext) {
        return task.ask('Pay?');
      }
    }
    const [app, data] = [await startApp({ controllers: [Grants] }), soon()];
    const { id } = await app.send([{ data }]);
    await until(data);
    expect(said(await app.send('yes', { taskId: id }).finally(() => app.close()))).toBe('yes');
  });

  it.concurrent('is refused in an answer that comes too late for it', async () => {
    const { id } = await agent.run((task) => task.ask('When?', schema));
    await sleep(20);
    const data = { payAt: new Date(Date.now() - 5).toISOString() };
    expect((await agent.send([{ data }], { taskId: id })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  });
});

it('sleeps until the date of the new answer, where a question is asked again', async () => {
  let least = 1;
  const paid = jest.fn();
  const Days = z.object({ days: z.number().refine((days) => days >= least) });
  const { id } = await agent.run(async (task) => {
    await task.sleep('due', (await task.ask('In how many days?', Days)).days * DAY);
    paid();
  });
  await agent.tasks.answer(id, { data: { days: 1 } });
  await agent.waiting(id);
  least = 5;
  await advanceTime(agent.app, DAY + HOUR);
  await agent.tasks.answer(id, { data: { days: 10 } });
  await advanceTime(agent.app, 9 * DAY);
  expect(paid).not.toHaveBeenCalled();
  await advanceTime(agent.app, 2 * DAY);
  expect(paid).toHaveBeenCalledTimes(1);
});

it.each([false, true])(
  'tells whoever answers for the app of a broken rule, in another process: %s',
  async (isOther) => {
    const store = sharedStore();
    const apps = [await startHandlerApp({ store }), await startHandlerApp({ store })] as const;
    const Sum = z.object({ euros: z.number().refine((euros) => euros <= 1000, 'is over budget') });
    const { id } = await apps[0].run((task) => task.ask('How much?', Sum, { answeredBy: 'app' }));
    const { tasks } = apps[isOther ? 1 : 0];
    const refusal = await tasks.answer(id, { data: { euros: 2000 } }).catch((error: unknown) => error);
    const { actions } = (await tasks.get(id))!;
    await Promise.all(apps.map((app) => app.close()));
    expect(refusal).toBeInstanceOf(InvalidInputException);
    expect([refusal, actions]).toMatchObject([
      { errors: [{ pointer: '/euros', message: 'is over budget' }] },
      [],
    ]);
  },
);

it('keeps the deadline of a branch that comes to it late, beside one that is answered', async () => {
  const { id } = await agent.run(async (task) => {
    const deadline = () => sleep(5).then(() => task.sleep('deadline', HOUR));
    const talk = async () => {
      await task.step('open', () => sleep(100));
      for (let bid = 0; ; bid++) await task.ask(`Bid ${bid}?`);
    };
    await Promise.race([deadline(), talk()]);
  });
  await advanceTime(agent.app, HOUR / 2);
  await agent.send('10', { taskId: id });
  await advanceTime(agent.app, HOUR / 2);
  expect((await agent.get(id)).status.state).toBe('TASK_STATE_COMPLETED');
});

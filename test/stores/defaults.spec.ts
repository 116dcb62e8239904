// What an app gets that sets no option: nothing is paid twice, lost or shown to the wrong person.
import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, memoryStore, TextPart, type TaskContext } from 'nest-a2a';
import { startApp, type AppSetup, type TestApp } from '../support/app.js';

const paid: number[] = [];

@Controller()
class Payments {
  @AgentSkill({ description: 'Pays.' })
  async pay(@CurrentTask() task: TaskContext): Promise<string> {
    for (const cents of [10, 9000]) {
      await task.ask(`Pay ${cents}?`);
      await task.step(`pay ${cents}`, () => paid.push(cents));
    }
    return 'Paid.';
  }
}

@Controller()
class Echoes {
  @AgentSkill({ description: 'Echoes.' })
  echo(@TextPart() text: string): string {
    return text;
  }
}

const apps: TestApp[] = [];
async function start(setup: AppSetup = {}): Promise<TestApp> {
  const app = await startApp({ controllers: [Payments], ...setup });
  apps.push(app);
  return app;
}
afterEach(async () => {
  paid.length = 0;
  jest.restoreAllMocks();
  await Promise.all(apps.splice(0).map((app) => app.close()));
});

describe("an anonymous caller's message", () => {
  it.each(['taskId', 'contextId'] as const)(
    'that says yes again, by its %s, does not approve the next question',
    async (field) => {
      const app = await start({ agent: { answersWithoutTaskId: 'always' } });
      const { id: taskId, contextId } = await app.send('Go');
      const yes = { [field]: { taskId, contextId }[field], message: { messageId: '2' } };
      await app.send('yes', yes);
      expect(await app.send('yes', yes)).toMatchObject({
        id: taskId,
        status: { message: { parts: [{ text: 'Pay 9000?' }] } },
      });
      expect(paid).toEqual([10]);
    },
  );

  it('starts one task if its id holds a UUID, and one each time if someone else could have that id', async () => {
    const app = await start();
    const tasksFor = async (messageId: string): Promise<number> => {
      const tasks = await Promise.all([1, 2, 3].map(() => app.send('Go', { message: { messageId } })));
      return new Set(tasks.map(({ id }) => id)).size;
    };
    expect([await tasksFor(`msg-${randomUUID()}`), await tasksFor('1')]).toEqual([1, 3]);
  });
});

it('answers 503 when the memory is full of pending approvals, and keeps them', async () => {
  const app = await start({ options: { store: memoryStore({ maxTasks: 2 }) } });
  const [first] = [await app.send('Go'), await app.send('Go')];
  await expect(app.send('Go')).rejects.toMatchObject({ status: 503, message: expect.stringMatching(/full/) });
  await app.send('yes', { taskId: first.id });
  await app.send('yes', { taskId: first.id });
  expect(paid).toEqual([10, 9000]);
  expect((await app.send('Go')).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
});

it('does not start in production with no store, if a task could wait', async () => {
  jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });
  await expect(start()).rejects.toThrow(
    /Payments.pay takes @CurrentTask.*memoryStore\(\) if they may be lost/,
  );
  await start({ options: { store: memoryStore() } });
  await start({ controllers: [Echoes] });
});

it('does not start on a store that lacks a method', async () => {
  const store = Object.assign(memoryStore(), { takeAlarms: undefined, setAlarm: undefined });
  await expect(start({ options: { store } })).rejects.toThrow(
    /lacks takeAlarms, setAlarm.*describeTaskStore/,
  );
});

describe('a store with a waiting task of the agent "Sales"', () => {
  async function used() {
    const options = { store: memoryStore() };
    const { id } = await (await start({ options, agent: { name: 'Sales' } })).send('Go');
    return { options, id };
  }

  it('stops that agent under a new name, until it has its old id', async () => {
    const { options, id } = await used();
    await expect(start({ options, agent: { name: 'Revenue' } })).rejects.toThrow("give it id: 'sales'");
    const renamed = await start({ options, agent: { name: 'Revenue', id: 'sales' } });
    expect((await renamed.get(id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  });

  it('takes the agents of other apps: with other skills, with an id, or with tasks of their own', async () => {
    const { options } = await used();
    await start({ options, agent: { name: 'Echo' }, controllers: [Echoes] });
    await (await start({ options, agent: { name: 'Revenue', id: 'revenue' } })).send('Go');
    const { tasks } = await start({ options, agent: { name: 'Revenue' } });
    expect((await tasks.list({ agentId: 'revenue' })).records).toHaveLength(1);
  });
});

it.each([{ callerId: undefined }, { callerId: null }, { tenant: undefined }, { callerId: 'ann', tenant: 7 }])(
  "lists and erases nobody's tasks for the scope %p",
  async (scope) => {
    const { tasks } = await start();
    await expect(tasks.list(scope as never)).rejects.toThrow(/Give a string/);
    await expect(tasks.erase(scope as never)).rejects.toThrow(/Give a string/);
  },
);

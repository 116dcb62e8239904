import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, TextPart, type TaskContext } from 'nest-a2a';
import { A2aClientModule, defineSkill, InjectAgent, type AgentClient } from 'nest-a2a/client';
import { startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { said } from '../support/handler-app.js';
import { gate } from '../support/skill-app.js';

const INSURER = defineSkill({ id: 'insurer' });
let paid: string[];
let bankAnswers = gate();
let app: TestApp;

@Controller()
class Bills {
  constructor(@InjectAgent('own') private readonly own: AgentClient) {}

  @AgentSkill({ description: 'Has the insurer pay by a deadline, or else the owner.' })
  async bill(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    const options = { parent: task, suspend: plan.includes('suspends') };
    const call = plan.includes('sends')
      ? this.own.send(plan, { ...options, skillId: 'insurer' })
      : this.own.call(INSURER, plan, options);
    if ((await Promise.race([call.then(() => 'paid'), task.waitFor('deadline')])) !== 'paid') {
      if (plan.includes('reminds')) await task.step('remind', () => paid.push('reminder')).then(() => call);
      else if (plan.includes('delegates')) await this.own.send('owner', { skillId: 'owner', parent: task });
      else if (!plan.includes('gives up'))
        await task.step('owner', () => paid.push('owner'), { commit: true });
    }
    await task.waitFor('settled');
    await task.step('fee', () => 1, { commit: true });
    return 'Settled.';
  }

  @AgentSkill({ description: 'Pays, at once or when it is approved.' })
  async insurer(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    if (!plan.includes('at once')) await task.waitFor('approved');
    await task.step('pay', () => (paid.push('insurer'), bankAnswers), { commit: true });
  }

  @AgentSkill({ description: 'Pays.' })
  async owner(@CurrentTask() task: TaskContext) {
    await task.step('pay', () => paid.push('owner'), { commit: true });
  }
}

beforeAll(async () => {
  const own = A2aClientModule.register({ name: 'own', agentId: 'test-agent', headers: {} });
  app = await startApp({ imports: [own], controllers: [Bills] });
});
afterAll(() => app.close());

const record = async (id: string) => (await app.tasks.get(id))!;

/** Gives the ids of the parent and of its child, once that waits or pays. */
async function begin(plan: string): Promise<[string, string]> {
  [paid, bankAnswers] = [[], gate()];
  const contextId = plan;
  const { id } = (await app.tasks.start({ skillId: 'bill', input: plan, contextId })).task;
  return eventually(async () => {
    const [child] = (await app.tasks.list({ skillId: 'insurer', text: plan })).records;
    expect(paid.length + child!.waitingFor!.length).toBe(1);
    return [id, child!.task.id];
  });
}

async function settle(id: string) {
  await app.tasks.notify(id, 'settled');
  return app.tasks.wait(id);
}

it.each(['calls', 'sends', 'suspends', 'delegates'])(
  'cancels a child that has lost a race, where the parent pays another way: it %s',
  async (plan) => {
    const [id, child] = await begin(`it ${plan} in vain`);
    await app.tasks.notify(id, 'deadline');
    expect((await app.tasks.wait(child)).task.status.state).toBe('TASK_STATE_CANCELED');
    expect([said((await settle(id)).task), paid]).toEqual(['Settled.', ['owner']]);
  },
);

it.each(['calls', 'delegates'])('does not pay beside a child that is paying: it %s', async (plan) => {
  const [id] = await begin(`it ${plan} at once`);
  await app.tasks.notify(id, 'deadline');
  const { stuck } = await app.tasks.wait(id);
  bankAnswers.open();
  expect([stuck?.message, paid]).toEqual([
    expect.stringContaining('without waiting for a call to own'),
    ['insurer'],
  ]);
});

it('is stuck where a child that lost has paid and ended since', async () => {
  const [id, child] = await begin('it gives up');
  bankAnswers.open();
  await app.tasks.notify(id, 'deadline');
  await app.tasks.notify(child, 'approved');
  await eventually(async () => expect((await record(id)).waitingFor).toMatchObject([{ name: 'settled' }]));
  expect((await settle(id)).stuck?.message).toContain('without waiting for a call to own');
});

it.each([
  ['wins', ['insurer']],
  ['reminds', ['reminder', 'insurer']],
])('goes on where the handler gets the result of its child: it %s', async (plan, expected) => {
  const [id, child] = await begin(`it ${plan}`);
  bankAnswers.open();
  if (plan === 'reminds') await app.tasks.notify(id, 'deadline');
  await eventually(() => expect(paid).toEqual(expected.slice(0, -1)));
  await app.tasks.notify(child, 'approved');
  expect([said((await settle(id)).task), paid]).toEqual(['Settled.', expected]);
});

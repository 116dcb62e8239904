import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  TaskRejectedException,
  TextPart,
  type StepRun,
  type TaskContext,
} from 'nest-a2a';
import { A2aClientModule, defineSkill, InjectAgent, type AgentClient } from 'nest-a2a/client';
import { startApp, type TestApp } from '../support/app.js';

let app: TestApp;
let keys: Set<string>;
let isDown: boolean;

@Controller()
class Rebates {
  constructor(@InjectAgent('own') private readonly own: AgentClient) {}

  @AgentSkill({ description: 'Has a child pay.' })
  async rebate(@TextPart() plan: string, @CurrentTask() parent: TaskContext) {
    const call = () => this.own.call(defineSkill({ id: 'payout' }), plan, { parent }).then(() => undefined);
    await (plan.includes('attempts')
      ? parent.step('payout', call, { commit: true, attempts: 3, backoffMs: 1 })
      : call());
  }

  @AgentSkill({ description: 'Pays with a key, and no commit.' })
  async payout(@TextPart() plan: string, @CurrentTask() task: TaskContext) {
    if (plan.includes('asks') && (await task.ask('Pay?')) !== 'yes') throw new TaskRejectedException('No.');
    const pay = ({ idempotencyKey }: StepRun) => {
      keys.add(idempotencyKey);
      if (plan.includes('times out') && isDown) throw Object.assign(new Error('Lost.'), { status: 504 });
    };
    const undo = plan.includes('cannot refund') ? () => Promise.reject(new Error('Down.')) : undefined;
    await task.step('pay', pay, { undo });
    await task.step('mail', () => (isDown ? Promise.reject(new Error('Down.')) : 1));
  }
}

beforeAll(async () => {
  const own = A2aClientModule.register({ name: 'own', agentId: 'test-agent', headers: {} });
  app = await startApp({ imports: [own], controllers: [Rebates] });
});
afterAll(() => app.close());

async function begin(input: string) {
  [keys, isDown] = [new Set(), true];
  const { task } = await app.tasks.wait((await app.tasks.start({ skillId: 'rebate', input })).task.id);
  isDown = false;
  return task;
}
const retried = async (id: string) =>
  (await app.tasks.wait((await app.tasks.retry(id)).task.id)).task.status.state;

it.each(['fails later', 'times out', 'fails later, within attempts', 'times out, within attempts'])(
  'pays once through a child with no commit that %s',
  async (plan) => {
    const { id, status } = await begin(plan);
    expect([status.state, keys.size]).toEqual(['TASK_STATE_FAILED', 1]);
    await expect(app.tasks.retry(id)).rejects.toThrow(/"pay" is not undone.*Retry that task first/);
    await retried((await app.tasks.list({ skillId: 'payout', limit: 1 })).records[0]!.task.id);
    expect([await retried(id), keys.size]).toEqual(['TASK_STATE_COMPLETED', 1]);
  },
);

it("does not retry a parent before its child's undo is over", async () => {
  await expect(app.tasks.retry((await begin('cannot refund')).id)).rejects.toThrow('Wait for its undos');
});

it('forgets a "no" in a child only by force', async () => {
  const { id } = await begin('asks');
  await app.send('no', { taskId: id });
  await expect(app.tasks.retry(id)).rejects.toThrow('may be a refusal');
  const { task } = await app.tasks.retry(id, { force: true });
  expect((await app.tasks.wait(task.id)).question?.text).toBe('Pay?');
});

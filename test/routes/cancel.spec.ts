import { Controller, Get, HttpException, Param, Post } from '@nestjs/common';
import { AgentSkill, CurrentTask, RouteSkill, type TaskContext } from 'nest-a2a';
import { A2aClientModule, InjectAgent, type AgentClient } from 'nest-a2a/client';
import { startApp, type TestApp } from '../support/app.js';
import { gate } from '../support/skill-app.js';

const description = 'For tests.';
let [begun, finished] = [gate(), gate()];
const work = () => (begun.open(), finished.then(() => ({ ok: true })));

@Controller()
class Payments {
  constructor(@InjectAgent('own') private readonly own: AgentClient) {}

  @AgentSkill({ description })
  async parent(@CurrentTask() parent: TaskContext) {
    return (await this.own.send({ data: {} }, { skillId: 'pay', parent })).text;
  }

  @Post('payments')
  @RouteSkill({ description })
  pay() {
    return work();
  }

  @Post('refunds/:status')
  @RouteSkill({ description })
  refund(@Param('status') status: string) {
    throw new HttpException('No.', Number(status));
  }

  @Get('payments')
  @RouteSkill({ description })
  list() {
    return work();
  }

  @Post('reports')
  @RouteSkill({ description })
  report(@CurrentTask() _task: TaskContext) {
    return work();
  }
}

let app: TestApp;
beforeAll(
  async () =>
    void (app = await startApp({
      imports: [A2aClientModule.register({ name: 'own', agentId: 'test-agent' })],
      controllers: [Payments],
    })),
);
afterAll(() => app.close());

it.each([
  ['pay', -32002, 'TASK_STATE_COMPLETED'],
  ['parent', -32002, 'TASK_STATE_COMPLETED'],
  ['list', undefined, 'TASK_STATE_CANCELED'],
  ['report', undefined, 'TASK_STATE_CANCELED'],
])('never says that a change was canceled which nothing can stop: %s', async (skillId, code, state) => {
  [begun, finished] = [gate(), gate()];
  const { id } = await app.send([{ data: {} }], {
    metadata: { skillId },
    configuration: { returnImmediately: true },
  });
  await begun;
  const refusal = await app.result('CancelTask', { id }).catch((error) => error);
  finished.open();
  expect([refusal.code, (await app.tasks.wait(id)).task.status.state]).toEqual([code, state]);
});

it.each([
  ['500', true],
  ['504', true],
  ['503', false],
  ['409', false],
])('takes a change that ends in a %s as possibly done: %s', async (status, mayBeDone) => {
  const task = await app.send([{ data: { status } }], { metadata: { skillId: 'refund' } });
  const refusal = await app.tasks.retry(task.id).then(() => '', String);
  expect([JSON.stringify(task.status).includes('may be done'), refusal.includes('force: true')]).toEqual([
    mayBeDone,
    mayBeDone,
  ]);
});

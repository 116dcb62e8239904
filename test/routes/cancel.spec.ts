import {
  Controller,
  Get,
  HttpException,
  Param,
  Post,
  Res,
  UseInterceptors,
  type CallHandler,
} from '@nestjs/common';
import { AgentSkill, AnyJson, CurrentTask, DataPart, RouteSkill, type TaskContext } from 'nest-a2a';
import { A2aClientModule, connectAgent, defineSkill, InjectAgent, type AgentClient } from 'nest-a2a/client';
import { defer, timeout } from 'rxjs';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { gate } from '../support/skill-app.js';

const description = 'For tests.';
let [begun, finished] = [gate(), gate()];
const work = () => (begun.open(), finished.then(() => ({ ok: true })));
let bank: LoopbackServer;

/** Pays, and turns whatever comes of it into a refusal. */
async function transfer(answer: string): Promise<never> {
  await fetch(`${bank.url}/${answer}`, {
    method: 'POST',
    signal: AbortSignal.timeout(answer === 'late' ? 200 : 60_000),
  }).catch(() => {});
  throw new HttpException('Not paid.', 400);
}

const impatient = {
  intercept: (_: unknown, next: CallHandler) =>
    next.handle().pipe(timeout({ each: 20, with: () => Promise.reject(new HttpException('Busy.', 429)) })),
};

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

  @Post('transfers/:answer')
  @RouteSkill({ description })
  transferRoute(@Param('answer') answer: string) {
    return transfer(answer);
  }

  @Post('quiet-transfers/:answer')
  @RouteSkill({ description })
  quietRoute(@Param('answer') answer: string) {
    return transfer(answer).catch(() => ({ ok: false }));
  }

  @Post('observed-transfers/:answer')
  @RouteSkill({ description })
  observedRoute(@Param('answer') answer: string) {
    return defer(() => this.quietRoute(answer));
  }

  @Post('written-transfers/:answer')
  @RouteSkill({ description })
  writtenRoute(@Param('answer') answer: string, @Res() response: any) {
    void this.quietRoute(answer).then((result) => response.send(result));
  }

  @AgentSkill({ description })
  transferSkill(@DataPart(AnyJson) { answer }: { answer: string }) {
    return transfer(answer);
  }

  @Post('slow')
  @UseInterceptors(impatient)
  @RouteSkill({ description })
  slowRoute() {
    return new Promise(() => {});
  }

  @UseInterceptors(impatient)
  @AgentSkill({ description })
  slowSkill() {
    return new Promise(() => {});
  }

  @Get('slow')
  @UseInterceptors(impatient)
  @RouteSkill({ description })
  slowRead() {
    return new Promise(() => {});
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
beforeAll(async () => {
  bank = await loopbackServer(
    ({ url = '' }, response) => url === '/late' || response.writeHead(Number(url.slice(1))).end(),
  );
});
afterAll(() => Promise.all([app.close(), bank.close()]));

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
  ['refund', { status: '500' }, true],
  ['refund', { status: '504' }, true],
  ['refund', { status: '408' }, true],
  ['refund', { status: '503' }, false],
  ['refund', { status: '409' }, false],
  ['transfer-route', { answer: 'late' }, true],
  ['transfer-route', { answer: '502' }, true],
  ['transfer-route', { answer: '200' }, true],
  ['transfer-route', { answer: '402' }, false],
  ['transfer-skill', { answer: 'late' }, true],
  ['transfer-skill', { answer: '502' }, true],
  ['transfer-skill', { answer: '402' }, false],
  ['slow-route', {}, true],
  ['slow-skill', {}, true],
  ['slow-read', {}, false],
])('takes the failure of %s with %j as possibly done: %s', async (skillId, data, mayBeDone) => {
  const task = await app.send([{ data }], { metadata: { skillId } });
  expect(task.status.state).toBe('TASK_STATE_FAILED');
  const refusal = await app.tasks.retry(task.id).then(() => '', String);
  expect([JSON.stringify(task.status).includes('may be done'), refusal.includes('force: true')]).toEqual([
    mayBeDone,
    mayBeDone,
  ]);
});

it.each([
  ['quiet-route', 'late', true],
  ['quiet-route', '502', true],
  ['quiet-route', '402', undefined],
  ['quiet-route', '200', undefined],
  ['observed-route', '502', true],
  ['observed-route', '402', undefined],
  ['written-route', '502', true],
])(
  'warns of a %s that answers as if nothing was paid after the bank is %s: %s',
  async (skillId, answer, mayBeDone) => {
    const { status, artifacts } = await app.send([{ data: { answer } }], { metadata: { skillId } });
    expect([status.state, status.message?.metadata?.mayBeDone]).toEqual(['TASK_STATE_COMPLETED', mayBeDone]);
    expect(artifacts).toHaveLength(1);
    const [result, ...rest] = artifacts![0]!.parts;
    expect([result!.data, JSON.stringify(rest).includes('may be done')]).toEqual([
      { ok: false },
      Boolean(mayBeDone),
    ]);
  },
);

it('gives a typed call no bare result of a route that has warned of it', async () => {
  const [input, output] = [z.object({ answer: z.string() }), z.object({ ok: z.boolean() })];
  const pay = (answer: string) =>
    connectAgent({ url: app.url }).call(defineSkill({ id: 'quiet-route', input, output }), { answer });
  expect(await pay('402')).toEqual({ ok: false });
  await expect(pay('502')).rejects.toMatchObject({
    isUncertain: true,
    data: { ok: false },
    message: expect.stringContaining('may be done'),
  });
});

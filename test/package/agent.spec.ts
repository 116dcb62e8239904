import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Controller, type INestApplication, type ModuleMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { A2aModule, AgentSkill, CurrentTask, TaskContext, TaskRejectedException } from 'nest-a2a';
import { AgentCallError, verifyPush } from 'nest-a2a/client';
import { advanceTime, testClient } from 'nest-a2a/testing';
import { AppModule } from './app.module.js';

const DAY = 24 * 60 * 60 * 1000;

@Controller()
class NightController {
  @AgentSkill({ description: 'Sleeps on it.' })
  async wait(@CurrentTask() task: TaskContext): Promise<string> {
    await task.sleep('night', DAY);
    return 'rested';
  }

  @AgentSkill({ description: 'Refuses.' })
  refuse(): string {
    throw new TaskRejectedException('No.');
  }
}

let app: INestApplication;

async function create(metadata: ModuleMetadata): Promise<void> {
  app = (await Test.createTestingModule(metadata).compile()).createNestApplication();
}

/** Gives the id of a task that may still be running. */
async function start(skillId: string, configuration: object = {}): Promise<string> {
  const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'Go' }], metadata: { skillId } };
  const params = { message, configuration: { returnImmediately: true, ...configuration } };
  const response = await fetch(`${await app.getUrl()}/a2a`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'a2a-version': '1.0' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params }),
  });
  return ((await response.json()) as any).result.task.id;
}

afterEach(() => app.close());

it('scores a lead', async () => {
  await create({ imports: [AppModule] });
  const reply = await testClient(app).send({ data: { company: 'Acme', estimatedValue: 5 } });
  expect(reply.data).toEqual({ score: 20 });
  expect((await fetch(`${await app.getUrl()}/a2a/console`)).status).toBe(200);
}, 60_000);

it('has the same classes in each entry point', async () => {
  const a2a = A2aModule.forRoot({ agents: [{ name: 'Night', description: 'Waits.' }] });
  await create({ imports: [a2a], controllers: [NightController] });
  const agent = testClient(app);
  await expect(agent.getTask('no-such-task')).rejects.toBeInstanceOf(AgentCallError);
  expect((await agent.send('Please', { skillId: 'refuse' })).state).toBe('TASK_STATE_REJECTED');
  const id = await start('wait');
  await advanceTime(app, DAY);
  expect((await agent.getTask(id)).status.state).toBe('TASK_STATE_COMPLETED');
}, 60_000);

it('loads on first use what signs and sends a webhook', async () => {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const a2a = A2aModule.forRoot({
    agents: [{ name: 'Night', description: 'Waits.' }],
    publicUrl: 'http://127.0.0.1',
    signingKeys: [privateKey.export({ format: 'jwk' })],
    outbound: { allow: ['127.0.0.1'] },
  });
  await create({ imports: [a2a], controllers: [NightController] });
  await app.listen(0, '127.0.0.1');
  const origin = await app.getUrl();
  const receiver = createServer().listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
  const delivery = once(receiver, 'request');

  await start('refuse', { taskPushNotificationConfig: { url } });
  const [request, response] = await delivery;
  const push = { headers: request.headers, body: await text(request) };
  response.end();
  receiver.close();
  await expect(verifyPush(push, { trustedKeys: `${origin}/a2a/jwks.json` })).resolves.toBeDefined();
}, 60_000);

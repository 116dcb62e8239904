import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, A2aTasks, AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { request } from 'undici';
import { alternate, load, median, message, rpc, send } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

@Controller()
class Growing {
  @AgentSkill({ description: 'Reports progress so many times.', default: true })
  async report(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<void> {
    for (let n = 0; n < Number(count); n++) await task.progress(`Step ${n}`);
  }

  @AgentSkill({ description: 'Asks the app, or else the caller.' })
  ask(@TextPart() who: string, @CurrentTask() task: TaskContext): Promise<unknown> {
    return task.ask('Well?', { answeredBy: who === 'app' ? 'app' : undefined });
  }
}

/** The agent runs in this process, so that its CPU time can be read. */
async function start(processes: Processes): Promise<{ server: BenchServer; tasks: A2aTasks }> {
  @Module({
    imports: [
      A2aModule.forRoot({
        agents: [{ name: 'Growing', description: 'Is measured.' }],
        store: sqliteStore({ path: processes.path('tasks.db') }),
        outbound: { allow: ['127.0.0.1'] },
      }),
    ],
    controllers: [Growing],
  })
  class GrowingModule {}

  const app = await NestFactory.create(GrowingModule, new FastifyAdapter(), { logger: ['error'] });
  processes.defer(() => app.close());
  await app.listen(0, '127.0.0.1');
  return { server: { origin: await app.getUrl() } as BenchServer, tasks: app.get(A2aTasks) };
}

async function cpuMs(work: () => Promise<void>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

async function row(
  work: string,
  size: number,
  small: () => Promise<number>,
  large: () => Promise<number>,
): Promise<Row> {
  const times = await alternate(5, { small, large });
  return {
    work: `${figure(10 * size)} ${work}`,
    figures: `${figure(median(times.large))} against ${figure(median(times.small))} ms of CPU`,
    value: median(times.large) / median(times.small),
    unit: `× the CPU for ${figure(size)}`,
    target: { atMost: 15 },
  };
}

export async function statuses(processes: Processes): Promise<Row[]> {
  const { server } = await start(processes);
  let heard = 0;
  const receiver = createServer((delivery, response) => {
    void text(delivery).then((body) => {
      response.end();
      if (body.includes('"Step ')) heard += 1;
      if (body.includes('"completed"')) receiver.emit('completed');
    });
  }).listen(0, '127.0.0.1');
  processes.defer(() => receiver.close().closeAllConnections());
  await once(receiver, 'listening');
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;

  const report = (count: number): Promise<number> =>
    cpuMs(async () => {
      heard = 0;
      const body = rpc('message/send', {
        message: { messageId: 'm', role: 'user', parts: [{ kind: 'text', text: String(count) }] },
        configuration: { pushNotificationConfig: { url } },
      });
      const headers = { 'content-type': 'application/json' };
      const sending = request(`${server.origin}/a2a`, { method: 'POST', headers, body });
      await Promise.all([once(receiver, 'completed'), sending.then((response) => response.body.dump())]);
      assert.equal(heard, count);
    });
  return [
    await row(
      'statuses to a 0.3 webhook, SQLite',
      300,
      () => report(300),
      () => report(3000),
    ),
  ];
}

export async function inbox(processes: Processes): Promise<Row[]> {
  const LISTINGS = 20;
  async function among(count: number): Promise<() => Promise<number>> {
    const { server, tasks } = await start(processes);
    const oldest = await send(server, message('ask', { text: 'app' }));
    const check = (answer: string): void => assert.ok(answer.includes('INPUT_REQUIRED'), answer);
    const body = (): string => rpc('SendMessage', message('ask', { text: 'caller' }));
    await load(server, { path: '/a2a', body, check }, { calls: count });
    const list = async (): Promise<void> => {
      for (let n = 0; n < LISTINGS; n++) {
        const { records } = await tasks.list({ answeredBy: 'app' });
        assert.deepEqual(
          records.map(({ task }) => task.id),
          [oldest.id],
        );
      }
    };
    return async () => (await cpuMs(list)) / LISTINGS;
  }
  return [
    await row(
      "waiting tasks, of which one is in the app's inbox, SQLite",
      5000,
      await among(5000),
      await among(50_000),
    ),
  ];
}

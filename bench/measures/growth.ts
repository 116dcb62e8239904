import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { request } from 'undici';
import { alternate, call, median, rpc } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const LONG_TASKS = {
  events: 'events, taken one by one',
  backlog: 'events for a task that is waiting for another',
  waits: 'parallel waits, each with its event',
  rounds: 'rounds of a step and a short sleep',
};

@Controller()
class Growing {
  @AgentSkill({ description: 'Reports progress so many times.', default: true })
  async report(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<void> {
    for (let n = 0; n < Number(count); n++) await task.progress(`Step ${n}`);
  }
}

/** The agent runs in this process, so that its CPU time can be read. */
async function start(processes: Processes): Promise<string> {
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
  return app.getUrl();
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
  const times = await alternate(3, { small, large });
  return {
    work: `${figure(10 * size)} ${work}`,
    figures: `${figure(median(times.large))} against ${figure(median(times.small))} ms of CPU`,
    value: median(times.large) / median(times.small),
    unit: `× the CPU for ${figure(size)}`,
    target: { atMost: 15 },
  };
}

export async function statuses(processes: Processes): Promise<Row[]> {
  const origin = await start(processes);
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
      const sending = request(`${origin}/a2a`, { method: 'POST', headers, body });
      await Promise.all([once(receiver, 'completed'), sending.then((response) => response.body.dump())]);
      assert.equal(heard, count);
    });
  return [
    await row(
      'statuses to a 0.3 webhook, SQLite',
      100,
      () => report(100),
      () => report(1000),
    ),
  ];
}

export async function longTasks(processes: Processes): Promise<Row[]> {
  const server = await processes.server('long-tasks');
  const rows: Row[] = [];
  for (const [skillId, work] of Object.entries(LONG_TASKS)) {
    const run = (count: number) => () => call<number>(server, `/whole/${skillId}/${count}`);
    rows.push(await row(work, 100, run(100), run(1000)));
  }
  const [first = NaN, ...later] = await call<number[]>(server, '/wakes/10000');
  return [
    ...rows,
    {
      work: 'One wake after 10,000 rounds',
      figures: `${figure(first)} ms where the process has to read the whole log first`,
      value: median(later),
      unit: 'ms of CPU',
      target: { atMost: 100 },
    },
  ];
}

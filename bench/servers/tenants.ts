import 'reflect-metadata';
import type { IncomingMessage, Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { bullmq } from 'nest-a2a/bullmq';
import { connectAgent } from 'nest-a2a/client';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';
import { announce } from './host.js';

const { sqlite, postgres, peer } = JSON.parse(process.argv[2] ?? '{}') as {
  sqlite?: string;
  postgres: string;
  peer?: string;
};
const other = peer ? connectAgent({ url: `${peer}/a2a` }) : undefined;

@Controller()
class TenantsController {
  @AgentSkill({ description: 'Answers at once.' })
  ping(): string {
    return 'pong';
  }

  @AgentSkill({ description: 'Sleeps until this time.' })
  async nap(@TextPart() time: string, @CurrentTask() task: TaskContext): Promise<void> {
    await task.sleep('nap', new Date(Number(time)));
  }

  @AgentSkill({ description: 'Works until this time.' })
  async hold(@TextPart() time: string): Promise<void> {
    await sleep(Number(time) - Date.now());
  }

  @AgentSkill({ description: 'Works for so many milliseconds, on a worker.', queue: true })
  async job(@TextPart() ms: string): Promise<void> {
    await sleep(Number(ms));
  }

  @AgentSkill({ description: 'Fails, and so does its undo.' })
  async book(@CurrentTask() task: TaskContext): Promise<void> {
    await task.step('book', () => 1, { undo: () => Promise.reject(new Error('The service is down.')) });
    throw new Error('The payment failed.');
  }

  @AgentSkill({ description: 'Waits for a child that works until this time.' })
  async delegate(@TextPart() time: string, @CurrentTask() parent: TaskContext): Promise<void> {
    await other?.send(time, { skillId: 'hold', parent, suspend: true });
  }
}

@Module({
  imports: [
    A2aModule.forRoot({
      agents: [{ name: 'Tenants', description: 'Is measured.' }],
      store: sqlite ? sqliteStore({ path: sqlite }) : postgresStore({ connectionString: postgres }),
      cluster: sqlite ? undefined : bullmq({ postgres }),
      identify: ({ headers: { 'x-tenant': tenant } }: IncomingMessage) =>
        typeof tenant === 'string' ? { id: 'user', tenant } : undefined,
    }),
  ],
  controllers: [TenantsController],
})
class TenantsModule {}

const app = await NestFactory.create(TenantsModule, new FastifyAdapter(), { logger: ['fatal'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);

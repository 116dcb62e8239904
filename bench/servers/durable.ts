import 'reflect-metadata';
import type { Server } from 'node:http';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, A2aTasks, AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';
import { announce } from './host.js';

/** What has happened since the last look. */
export interface Woken {
  /** Of each sleep, in milliseconds. */
  lateness: number[];
  completed: number;
  lastCompletedAt: number;
}

@Controller()
class DurableController {
  private woken: Woken = { lateness: [], completed: 0, lastCompletedAt: 0 };

  constructor(tasks: A2aTasks) {
    if (!counts) return;
    tasks.events$.subscribe(({ statusUpdate }) => {
      if (statusUpdate?.status.state !== 'TASK_STATE_COMPLETED') return;
      this.woken.completed += 1;
      this.woken.lastCompletedAt = Date.now();
    });
  }

  @AgentSkill({ description: 'Adds three numbers, each in a step.' })
  async steps(@CurrentTask() task: TaskContext): Promise<string> {
    let sum = 0;
    for (const n of [1, 2, 3]) sum += await task.step('add', () => n);
    return String(sum);
  }

  @AgentSkill({ description: 'Gives its input back.' })
  echo(@TextPart() text: string): string {
    return text;
  }

  @AgentSkill({ description: 'Sleeps until this time.' })
  async nap(@TextPart() time: string, @CurrentTask() task: TaskContext): Promise<string> {
    await task.sleep('nap', new Date(Number(time)));
    this.woken.lateness.push(Date.now() - Number(time));
    return time;
  }

  @Get('woken')
  look(): Woken {
    const { woken } = this;
    this.woken = { lateness: [], completed: 0, lastCompletedAt: 0 };
    return woken;
  }
}

const { sqlite, postgres, counts } = JSON.parse(process.argv[2] ?? '{}') as {
  sqlite?: string;
  postgres: string;
  counts?: boolean;
};
const store = sqlite ? sqliteStore({ path: sqlite }) : postgresStore({ connectionString: postgres });

@Module({
  imports: [A2aModule.forRoot({ agents: [{ name: 'Durable', description: 'Is measured.' }], store })],
  controllers: [DurableController],
})
class DurableModule {}

const app = await NestFactory.create(DurableModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);

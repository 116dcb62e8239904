import 'reflect-metadata';
import { randomUUID } from 'node:crypto';
import type { Server } from 'node:http';
import { Controller, Get, Module, Param, ParseIntPipe, Post, Query, type CanActivate } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, A2aTasks, AgentSkill, CurrentTask, TaskContext, type TaskWrite } from 'nest-a2a';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';
import { z } from 'zod';
import { announce } from './host.js';

const { sqlite, postgres } = JSON.parse(process.argv[2] ?? '{}') as { sqlite?: string; postgres: string };
const store = sqlite ? sqliteStore({ path: sqlite }) : postgresStore({ connectionString: postgres });

/** What the engine has written, to make copies from. */
const written: TaskWrite[] = [];
const append = store.append.bind(store);
store.append = (writes) => (written.push(...writes), append(writes));

class Everyone implements CanActivate {
  canActivate(): boolean {
    return true;
  }
}

@Controller()
class Crowded {
  private copies = 0;

  constructor(private readonly tasks: A2aTasks) {}

  @AgentSkill({ description: 'Asks the person whom the text names.' })
  approve(@CurrentTask() task: TaskContext): Promise<unknown> {
    return task.assign('Pay?', z.object({ ok: z.boolean() }), { to: task.message.parts[0]?.text ?? '' });
  }

  @AgentSkill({ description: 'Ends at once.' })
  greet(): string {
    return 'Hello.';
  }

  /** Runs one real task, and stores so many copies of it. */
  @Post('fill/:skillId/:tenant/:to/:count')
  async fill(
    @Param() { skillId, tenant, to }: Record<'skillId' | 'tenant' | 'to', string>,
    @Param('count', ParseIntPipe) count: number,
  ): Promise<void> {
    const { task } = await this.tasks.start({ skillId, input: to, caller: { id: skillId, tenant } });
    await this.tasks.wait(task.id);
    const own = written.splice(0).filter(({ taskId }) => taskId === task.id);
    const log = own.flatMap(({ entries }) => entries);
    const head: TaskWrite['head'] = Object.assign({}, ...own.map((write) => write.head));
    const copy = (): TaskWrite => {
      const taskId =
        task.id.slice(0, 14) +
        (this.copies++)
          .toString(16)
          .padStart(20, '0')
          .replace(/(.{4})(.{4})/, '$1-$2-');
      const create = { ...own[0]!.create!, contextId: randomUUID() };
      const entries = log.map((text) => text.replaceAll(task.id, taskId));
      const { alarmAt } = own.at(-1)!;
      return { taskId, after: 0, entries, create, head: { ...head, updatedAt: Date.now() }, alarmAt };
    };
    for (let left = count - 1; left > 0; left -= 1000)
      await append(Array.from({ length: Math.min(left, 1000) }, copy));
  }

  @Get('list')
  async list(@Query() { tenant, to }: { tenant: string; to?: string }): Promise<number> {
    const { records } = await this.tasks.list(to ? { assignedTo: { id: to, tenant } } : { tenant });
    return records.length;
  }
}

@Module({
  imports: [
    A2aModule.forRoot({
      agents: [{ name: 'Crowded', description: 'Is measured.' }],
      store,
      identify: ({ url }: { url?: string }) => ({
        id: url?.startsWith('/ops') ? 'ada' : 'greet',
        tenant: 'large',
      }),
      dashboard: { path: '/ops', guards: [Everyone] },
    }),
  ],
  controllers: [Crowded],
})
class CrowdedModule {}

const app = await NestFactory.create(CrowdedModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);

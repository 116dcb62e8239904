import 'reflect-metadata';
import assert from 'node:assert/strict';
import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Module, Param, ParseIntPipe, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, A2aTasks, AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { announce } from './host.js';

/** Longer than any run stays for a wait. */
const SUSPENDED_MS = 1300;

const upTo = (count: number | string): number[] => Array.from({ length: Number(count) }, (_, n) => n);
const sum = (values: unknown[]): string =>
  String(values.reduce((total: number, one) => total + Number(one), 0));

@Controller()
class LongSkills {
  @AgentSkill({ description: 'Does rounds of a step and a short sleep.' })
  async rounds(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<string> {
    const values = [];
    for (const n of upTo(count)) {
      values.push(await task.step('poll', () => n));
      await task.sleep('pause', 1);
    }
    return sum(values);
  }

  @AgentSkill({ description: 'Takes events one by one.' })
  async events(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<string> {
    const values = [];
    for (const _ of upTo(count)) values.push(await task.waitFor('item'));
    return sum(values);
  }

  @AgentSkill({ description: 'Takes events that came while it waited for another.' })
  async backlog(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<string> {
    await task.waitFor('go');
    return this.events(count, task);
  }

  @AgentSkill({ description: 'Waits for many events at once.' })
  async waits(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<string> {
    return sum(await Promise.all(upTo(count).map((n) => task.waitFor(`item ${n}`))));
  }

  @AgentSkill({ description: 'Does rounds, and then waits for each of some wakes.' })
  async wakes(@TextPart() count: string, @CurrentTask() task: TaskContext): Promise<void> {
    for (const n of upTo(count)) {
      await task.step('poll', () => n);
      await task.sleep('pause', 0);
    }
    for (;;) {
      await task.step('report', () => onRest?.());
      await task.waitFor('go');
    }
  }
}

let onRest: (() => void) | undefined;

/** Each route drives one task, and answers with the milliseconds of CPU that this took. */
@Controller()
class Driver {
  constructor(private readonly tasks: A2aTasks) {}

  @Post('whole/:skillId/:count')
  whole(@Param('skillId') skillId: string, @Param('count', ParseIntPipe) count: number): Promise<number> {
    return cpuMs(async () => {
      const { id } = (await this.tasks.start({ skillId, input: String(count) })).task;
      for (const n of skillId === 'rounds' ? [] : upTo(count))
        await this.tasks.notify(id, skillId === 'waits' ? `item ${n}` : 'item', n);
      if (skillId === 'backlog') await this.tasks.notify(id, 'go');
      const { task } = await this.tasks.wait(id);
      assert.equal(task.artifacts?.[0]?.parts[0]?.text, sum(upTo(count)));
    });
  }

  /** From the event until the step after it. */
  @Post('wakes/:count')
  async wakes(@Param('count') count: string): Promise<number[]> {
    const rest = (): Promise<void> => new Promise((resolve) => (onRest = resolve));
    const [{ task }] = await Promise.all([this.tasks.start({ skillId: 'wakes', input: count }), rest()]);
    const spent = [];
    for (const _ of upTo(6)) {
      await sleep(SUSPENDED_MS);
      spent.push(await cpuMs(() => Promise.all([rest(), this.tasks.notify(task.id, 'go')])));
    }
    return spent;
  }
}

async function cpuMs(work: () => Promise<unknown>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const { sqlite } = JSON.parse(process.argv[2] ?? '{}') as { sqlite?: string };

@Module({
  imports: [
    A2aModule.forRoot({
      agents: [{ name: 'Long tasks', description: 'Is measured.' }],
      store: sqlite ? sqliteStore({ path: sqlite }) : undefined,
    }),
  ],
  controllers: [LongSkills, Driver],
})
class LongTasksModule {}

const app = await NestFactory.create(LongTasksModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);

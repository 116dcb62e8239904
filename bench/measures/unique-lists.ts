import assert from 'node:assert/strict';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { ArrayUnique, IsInt } from 'class-validator';
import {
  A2aModule,
  AgentSkill,
  CurrentTask,
  DataPart,
  JsonSchema,
  TaskContext,
  type JsonValue,
} from 'nest-a2a';
import { alternate, median, message, send } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

class Numbers {
  @ArrayUnique() @IsInt({ each: true }) list!: number[];
}

class Keyed {
  @ArrayUnique(({ id }: { id: number }) => id) list!: object[];
}

class Distinct {
  @JsonSchema({ type: 'array', uniqueItems: true }) list!: object[];
  @IsInt() count!: number;
}

@Controller()
class Lists {
  @AgentSkill({ description: 'Counts unique numbers.' })
  numbers(@DataPart() { list }: Numbers): string {
    return String(list.length);
  }

  @AgentSkill({ description: 'Counts objects with unique ids.' })
  keyed(@DataPart() { list }: Keyed): string {
    return String(list.length);
  }

  @AgentSkill({ description: 'Asks for unique objects, and counts them.' })
  async asking(@CurrentTask() task: TaskContext): Promise<string> {
    return String((await task.ask('Which?', Distinct)).list.length);
  }
}

@Module({
  imports: [A2aModule.forRoot({ agents: [{ name: 'Lists', description: 'Is measured.' }] })],
  controllers: [Lists],
})
class ListsModule {}

const SMALL = 10_000;
const LARGE = 10 * SMALL;

/** The agent runs in this process, so that its CPU time can be read. That includes sending the list. */
export async function uniqueLists(processes: Processes): Promise<Row[]> {
  const app = await NestFactory.create(ListsModule, new FastifyAdapter(), { logger: ['error'] });
  processes.defer(() => app.close());
  await app.listen(0, '127.0.0.1');
  const server = { origin: await app.getUrl() } as BenchServer;

  async function cpuMs(skillId: string, count: number, item: (id: number) => JsonValue): Promise<number> {
    const list = Array.from({ length: count }, (_, id) => item(id));
    const asked = skillId === 'asking' ? await send(server, message(skillId, { text: 'Ask.' })) : undefined;
    const params = message(skillId, { data: asked ? { list, count } : { list } }, { taskId: asked?.id });
    const before = process.cpuUsage();
    const task = await send(server, { ...params, configuration: { historyLength: 0 } });
    const { user, system } = process.cpuUsage(before);
    assert.equal(task.artifacts?.[0]?.parts[0]?.text, String(count));
    return (user + system) / 1000;
  }

  async function row(work: string, skillId: string, item: (id: number) => JsonValue): Promise<Row> {
    const { small, large } = await alternate(3, {
      small: () => cpuMs(skillId, SMALL, item),
      large: () => cpuMs(skillId, LARGE, item),
    });
    return {
      work: `${figure(LARGE)} unique ${work}`,
      figures: `${figure(median(large))} against ${figure(median(small))} ms of CPU`,
      value: median(large) / median(small),
      unit: `× the CPU for ${figure(SMALL)}`,
      target: { atMost: 15 },
    };
  }

  return [
    await row('integers in a DTO', 'numbers', (id) => id),
    await row('ids in a DTO', 'keyed', (id) => ({ id })),
    await row('objects in an answer', 'asking', (id) => ({ id })),
  ];
}

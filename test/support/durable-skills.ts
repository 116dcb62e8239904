import { EventEmitter, once } from 'node:events';
import { json } from 'node:stream/consumers';
import { Controller, createParamDecorator, type ExecutionContext } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, AnyJson, TaskContext, TextPart, type Task } from 'nest-a2a';
import { loopbackServer } from './loopback-server.js';

const CurrentUser = createParamDecorator(
  (_: unknown, context: ExecutionContext) => context.switchToHttp().getRequest().user,
);

/** Skills that say which process ran them. `latch` emits `held` and `aborted`, and takes `release`. */
export function durableSkills(name: string, latch = new EventEmitter()) {
  @Controller()
  class DurableSkills {
    @AgentSkill({ description: 'Gives its input back.' })
    echo(@TextPart() text: string, @DataPart({ type: AnyJson, optional: true }) data: unknown) {
      return data ?? text;
    }

    @AgentSkill({ description: 'Reserves, asks and books.' })
    async book(@CurrentTask() task: TaskContext) {
      const reserved = await task.step('reserve', () => `reserved by ${name}`);
      return `${reserved}, ${await task.ask('Book it?')}, booked by ${name}`;
    }

    @AgentSkill({ description: 'Takes data, and asks twice.' })
    async pack(@DataPart(AnyJson) order: unknown, @CurrentTask() task: TaskContext) {
      const box = await task.ask('Which box?', AnyJson, { key: 'box' });
      return JSON.stringify([order, box, await task.ask('Send it?')]);
    }

    @AgentSkill({ description: 'Streams until it is released.', restarts: 1 })
    async *hold(@CurrentTask() task: TaskContext) {
      task.signal.addEventListener('abort', () => latch.emit('aborted'));
      const released = once(latch, 'release', { signal: task.signal });
      released.catch(() => undefined);
      yield `${name} began, `;
      latch.emit('held');
      await released;
      yield `${name} ended`;
    }

    @AgentSkill({ description: 'Runs on a worker.', queue: true })
    queued(@CurrentUser() user: { name: string } | undefined) {
      return `${name} ran it for ${user?.name ?? 'nobody'}`;
    }
  }
  return DurableSkills;
}

export function resultText(task: Task): string | undefined {
  return task.artifacts?.[0]?.parts.map((part) => part.text).join('');
}

/** A webhook endpoint that keeps what it accepts. */
export async function webhookReceiver(accepts: (event: any) => boolean = () => true) {
  const deliveries: { event: any; headers: Record<string, unknown> }[] = [];
  const server = await loopbackServer((request, response) => {
    void json(request).then((event) => {
      if (accepts(event)) deliveries.push({ event, headers: request.headers });
      response.writeHead(accepts(event) ? 204 : 503).end();
    });
  });
  return { ...server, deliveries };
}

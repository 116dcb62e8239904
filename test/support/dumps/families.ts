// The app that wrote the `*-families.sql` dumps, in which each parent has a record of what its child has done. They are
// replayed against it, so a handler here never changes its steps, questions or waits.
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, TaskContext, TextPart } from 'nest-a2a';
import { A2aClientModule, defineSkill, InjectAgent, type AgentClient } from 'nest-a2a/client';
import { startApp, type TestApp } from '../app.js';
import type { World } from './shop.js';

/** A parent's input is the id of its child's skill, and also the context of both. */
export function startFamilies(world: Pick<World, 'work' | 'store'>): Promise<TestApp> {
  const step = (task: TaskContext, name: string, options?: object) =>
    task.step(name, ({ idempotencyKey }) => world.work(task.contextId, name, idempotencyKey), options);

  @Controller()
  class Families {
    constructor(@InjectAgent('own') private readonly own: AgentClient) {}

    @AgentSkill({ description: 'Calls a child, and then asks.' })
    async parent(@TextPart() id: string, @CurrentTask() task: TaskContext) {
      const options = { parent: task, suspend: true, contextId: id };
      const { text } = await this.own.call(defineSkill({ id }), 'Go', options);
      return `${text}, ${await task.ask('Close?')}`;
    }

    @AgentSkill({ description: 'Completes, with a step that it could have undone.' })
    completed(@CurrentTask() task: TaskContext) {
      return step(task, 'charge', { undo: () => undefined });
    }

    @AgentSkill({ description: 'Pays and fails once. It has been retried, and so has its parent.' })
    async retried(@CurrentTask() task: TaskContext) {
      const paid = await step(task, 'pay', { commit: true });
      await step(task, 'book');
      await task.waitFor('settled');
      return paid;
    }

    @AgentSkill({ description: 'Asks the app.' })
    asking(@CurrentTask() task: TaskContext) {
      return task.ask('Which account?', { answeredBy: 'app' });
    }
  }

  return startApp({
    imports: [A2aClientModule.register({ name: 'own', agentId: 'families', headers: {} })],
    controllers: [Families],
    agent: { name: 'Families' },
    options: { store: world.store, retention: { finishedMs: Infinity, waitingMs: Infinity } },
  });
}

// The app that wrote the `*-doubts.sql` dumps, whose tasks each hold something that keeps them from paying twice. They
// are replayed against it, so a handler here never changes its steps, questions or waits.
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  DataPart,
  isRunOver,
  TaskContext,
  type StepOptions,
  type StepRun,
} from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from '../app.js';
import { CENTURY, type World } from './shop.js';

export interface DoubtsWorld extends Pick<World, 'work' | 'store'> {
  /** How many of the deploys below have been made. The dumps are from before the second. */
  deploys: number;
}

export async function startDoubts(world: DoubtsWorld): Promise<TestApp> {
  const work =
    (task: TaskContext, name: string) =>
    ({ idempotencyKey }: StepRun) =>
      world.work(task.contextId, name, idempotencyKey);
  const step = (task: TaskContext, name: string, options?: StepOptions<string>) =>
    task.step(name, work(task, name), options);
  const Sum =
    world.deploys < 2
      ? z.object({ cents: z.number().optional() })
      : z.object({ euros: z.number().optional() });

  @Controller()
  class Doubts {
    @AgentSkill({ description: 'Catches a commit in doubt, and does not look.' })
    unchecked(@CurrentTask() task: TaskContext) {
      return step(task, 'card', { commit: true }).catch((error: unknown) =>
        isRunOver(error) ? Promise.reject(error) : step(task, 'voucher'),
      );
    }

    @AgentSkill({ description: 'Has a commit that the first deploy renames.' })
    async renamed(@CurrentTask() task: TaskContext) {
      const paid = await step(task, world.deploys < 1 ? 'pay' : 'send', { commit: true });
      await task.waitFor('settled');
      return paid;
    }

    @AgentSkill({ description: 'Has a question that the first deploy removes.' })
    async waived(@CurrentTask() task: TaskContext) {
      await step(task, 'look');
      if (world.deploys < 1 && (await task.ask('Pay?')) !== 'yes') return 'not paid';
      await task.waitFor('due');
      return step(task, 'pay', { commit: true });
    }

    @AgentSkill({ description: 'Has a payment that the second deploy moves into an inner step.' })
    moved(@CurrentTask() task: TaskContext) {
      return task.step('card', world.deploys < 2 ? work(task, 'card') : () => step(task, 'inner'), {
        commit: true,
      });
    }

    @AgentSkill({ description: 'Holds, fails once, and waits for word of the hold.' })
    async undone(@CurrentTask() task: TaskContext) {
      const hold = await step(task, 'hold', { undo: () => undefined });
      await step(task, 'book');
      await task.waitFor('held');
      return hold;
    }

    @AgentSkill({ description: 'Has a field that the second deploy renames.' })
    async fields(@DataPart(Sum) _sum: object, @CurrentTask() task: TaskContext) {
      await step(task, 'look');
      await task.waitFor('due');
      return step(task, 'pay');
    }

    @AgentSkill({ description: 'Is between two attempts, with a commit done in the first.' })
    attempts(@CurrentTask() task: TaskContext) {
      const checkout = async () =>
        [await step(task, 'quote'), await step(task, 'pay', { commit: true }), await step(task, 'book')].join(
          ', ',
        );
      return task.step('checkout', checkout, { attempts: 2, backoffMs: CENTURY });
    }
  }

  return startApp({
    controllers: [Doubts],
    agent: { name: 'Doubts' },
    options: { store: world.store, retention: { finishedMs: Infinity, waitingMs: Infinity } },
  });
}

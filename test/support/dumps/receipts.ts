// The app that wrote the `*-receipts.sql` dumps, whose tasks each hold a result, or a note on one, that a later run needs.
// They are replayed against it, so a handler here never changes its steps, questions or waits.
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { Transform } from 'class-transformer';
import { AgentSkill, content, CurrentTask, isRunOver, TaskContext, type StepRun } from 'nest-a2a';
import { startApp, type TestApp } from '../app.js';
import type { World } from './shop.js';

class StoredCard {
  @Transform(({ value }) => `****${value.slice(-4)}`) number = '4111111111111111';
}

export async function startReceipts(world: Pick<World, 'work' | 'store'>): Promise<TestApp> {
  const pay = (task: TaskContext) =>
    task.step('pay', ({ idempotencyKey }: StepRun) => world.work(task.contextId, 'pay', idempotencyKey), {
      commit: true,
    });

  @Controller()
  class Receipts {
    @AgentSkill({ description: 'Has a receipt and a card that steps have returned.' })
    async results(@CurrentTask() task: TaskContext) {
      const files = [{ name: 'receipt.txt', bytes: Buffer.from(world.work(task.contextId, 'print', '')) }];
      const receipt = await task.step('receipt', () => content({ files }));
      const card = await task.step('card', () => new StoredCard());
      await task.waitFor('due');
      await task.emit({ data: card });
      return receipt;
    }

    @AgentSkill({ description: 'Has a branch that publishes after a query, while another waits.' })
    async branches(@CurrentTask() task: TaskContext) {
      const slow = async () => {
        await task.step('look', () => sleep(200));
        await task.waitFor('due');
      };
      const quick = async () => {
        await task.step('price', () => 1);
        await sleep(20);
        await task.emit('Priced.');
      };
      await Promise.all([slow(), quick()]);
    }

    @AgentSkill({
      description: 'Catches a commit in doubt. An operator has found one of its two tasks to be paid.',
    })
    async doubt(@CurrentTask() task: TaskContext) {
      const paid = await pay(task).catch((error: unknown) =>
        isRunOver(error) ? Promise.reject(error) : 'not paid',
      );
      await task.waitFor('due');
      return paid;
    }
  }

  return startApp({
    controllers: [Receipts],
    agent: { name: 'Receipts' },
    options: { store: world.store, retention: { finishedMs: Infinity, waitingMs: Infinity } },
  });
}

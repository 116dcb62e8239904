import { setImmediate as nextTurn } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import type { TaskState } from '../../wire/types.js';
import type { Engine } from './engine.js';
import type { TaskHead } from '../store.js';

/** How long tasks are kept. `Infinity` keeps them for good. */
export interface RetentionOptions {
  /** From a task's end until it is deleted, with its files, webhooks and message keys. Default: 7 days. */
  finishedMs?: number;
  /** How long a task waits for an answer before it is canceled. Default: 30 days. */
  waitingMs?: number;
}

const DAY = 24 * 60 * 60 * 1000;
const BATCH = 200;

/** Cancels the tasks that have waited too long, and deletes those that ended long ago, a batch at a time. */
export class Retention {
  private readonly finishedMs: number;
  private readonly waitingMs: number;
  private readonly logger = new Logger('A2aStore');

  constructor(
    private readonly engine: Engine,
    { finishedMs = 7 * DAY, waitingMs = 30 * DAY }: RetentionOptions = {},
  ) {
    this.finishedMs = finishedMs;
    this.waitingMs = waitingMs;
  }

  get intervalMs(): number {
    return Math.max(100, Math.min(60_000, this.finishedMs / 2, this.waitingMs / 2));
  }

  async sweep(): Promise<void> {
    const { engine } = this;
    const text = 'Nobody answered within retention.waitingMs, so the task was canceled.';
    for (const agentId of engine.catalog.agentIds) {
      await this.eachBatch(agentId, WAITING_STATES, this.waitingMs, (heads) =>
        Promise.all(heads.map((head) => engine.cancel(head, text, head.version))),
      );
      await this.eachBatch(agentId, FINAL_STATES, this.finishedMs, async (heads) => {
        // Files go first: a task that is still there is found again, but a file without its task is not.
        const ids = await this.removeFiles(heads.map(({ id }) => id));
        if (ids.length > 0) await engine.log.index.remove(ids);
      });
    }
  }

  /** Gives the tasks whose files are gone. */
  async removeFiles(taskIds: string[]): Promise<string[]> {
    const { storage } = this.engine.services;
    if (!storage) return taskIds;
    const results = await Promise.allSettled(taskIds.map(async (id) => storage.remove(id)));
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) this.logger.error(`Stored files could not be removed: ${String(failure.reason)}`);
    return taskIds.filter((_, index) => results[index]?.status === 'fulfilled');
  }

  private async eachBatch(
    agentId: string,
    states: readonly TaskState[],
    ageMs: number,
    work: (heads: TaskHead[]) => Promise<unknown>,
  ): Promise<void> {
    const filter = { agentId, states, updatedBefore: Math.floor(Date.now() - ageMs) };
    let after: TaskHead | undefined;
    while (filter.updatedBefore > 0 && !this.engine.closing) {
      const heads = await this.engine.log.index.list(filter, { limit: BATCH, after });
      if (heads.length > 0) await work(heads);
      if (heads.length < BATCH) return;
      after = heads.at(-1);
      await nextTurn();
    }
  }
}

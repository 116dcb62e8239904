import { Logger } from '@nestjs/common';
import { logError } from '../../platform/telemetry/log-error.js';
import { FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import type { Engine } from './engine.js';
import type { TaskFold } from '../state/index.js';
import type { SkillRef, TaskFilter, TaskHead } from '../store.js';
import { fewAtATime } from './backlog.js';
import { lastRetryOf, retryOf } from './retries.js';
import { EXPIRED } from './waking.js';

/** A task that is about to be deleted. */
export interface RemovedTask extends Pick<TaskHead, 'id' | 'agentId' | 'contextId' | 'callerId' | 'tenant'> {
  /** No task of this caller is left in its context, so what the app keeps for the conversation can go too. */
  isLastOfContext: boolean;
}

/** How long tasks are kept. `Infinity` keeps them for good. */
export interface RetentionOptions {
  /** From a task's end until it is deleted, with its files, webhooks and message keys. Default: 7 days. */
  finishedMs?: number;
  /** How long a task waits for an answer or an event that has no `timeoutMs`, before it is canceled. Default: 30 days. */
  waitingMs?: number;
  /** Removes what the app keeps for these tasks, before they are deleted. If it throws, they stay for the next try. */
  onRemove?(tasks: RemovedTask[]): unknown;
}

const DAY = 24 * 60 * 60 * 1000;
/** Enough of a log to come to its first message. */
const OPENING_BYTES = 16 * 1024;

export const DEFAULT_WAITING_MS = 30 * DAY;

/** Cancels the tasks that have waited too long, and deletes those that ended long ago, a batch at a time. */
export class Retention {
  private readonly finishedMs: number;
  private readonly waitingMs: number;
  private readonly logger = new Logger('A2aStore');

  constructor(
    private readonly engine: Engine,
    private readonly options: RetentionOptions = {},
  ) {
    this.finishedMs = options.finishedMs ?? 7 * DAY;
    this.waitingMs = engine.services.alarms.waitingMs;
  }

  get tellsApp(): boolean {
    return this.options.onRemove !== undefined;
  }

  get intervalMs(): number {
    const { catalog } = this.engine;
    const own = catalog.agentIds.flatMap((id) => catalog.skillsOf(id).map((skill) => this.keepMs(id, skill)));
    return Math.max(100, Math.min(60_000, ...[this.finishedMs, this.waitingMs, ...own].map((ms) => ms / 2)));
  }

  async sweep(): Promise<void> {
    const { engine } = this;
    let awaited: Set<string> | undefined;
    for (const agentId of engine.catalog.agentIds) {
      await this.eachBatch({ agentId, states: WAITING_STATES }, this.waitingMs, (heads) =>
        fewAtATime(heads, (head) => engine.cancel(head, { text: EXPIRED, ifUnchanged: true })),
      );
      for (const [keepMs, skills] of await this.bySpan(agentId))
        await this.eachBatch({ agentId, states: FINAL_STATES, skills }, keepMs, async (heads) => {
          const kept = (awaited ??= await this.childrenOfStuck());
          const needed = await Promise.all(heads.map((head) => this.isNeeded(head).catch(() => true)));
          const due = heads.filter(({ id }, index) => !kept.has(id) && !needed[index]);
          if (due.length > 0) await this.remove(due);
        });
    }
  }

  /** Whether another task depends on this one, as a parent does until it has read its child's result. */
  private async isNeeded({ id, state }: TaskHead): Promise<boolean> {
    const { log } = this.engine;
    // A retried task holds the keys by which a repeat of its message or its start is known.
    if (state === 'TASK_STATE_FAILED' && (await retryOf(log, id))) return true;
    const { entries } = await log.read(id, 0, OPENING_BYTES);
    const parentId = entries.find((entry) => entry.type === 'message')?.request.metadata?.parentTaskId;
    const parent =
      typeof parentId === 'string' ? await log.head(await lastRetryOf(log, parentId)) : undefined;
    const isOpen = ({ journal }: TaskFold): boolean =>
      [...journal.children.values()].some(({ taskId }) => taskId === id);
    return Boolean(parent && (await log.view(parent, isOpen)));
  }

  /** A stuck task does not expire, and will want the results of these once it goes on. Not every child names its parent. */
  private async childrenOfStuck(): Promise<Set<string>> {
    const ids = new Set<string>();
    for await (const heads of this.engine.tasks({ attention: ['stuck'] }))
      for (const head of heads)
        await this.engine.log.view(head, ({ journal }) =>
          journal.children.forEach(({ taskId }) => ids.add(taskId)),
        );
    return ids;
  }

  /** Deletes these ended tasks, and gives how many could be. */
  async remove(heads: TaskHead[]): Promise<number> {
    // The task goes last: one that is still there is found again, but a file without its task is not.
    if (!(await this.tellApp(heads))) return 0;
    const ids = await this.removeFiles(heads.map(({ id }) => id));
    if (ids.length > 0) await this.engine.log.index.remove(ids);
    return ids.length;
  }

  /** For the tasks that a store has dropped by itself. */
  async onEvicted(taskIds: string[], heads: TaskHead[] = []): Promise<void> {
    await Promise.all([this.removeFiles(taskIds), heads.length > 0 && this.tellApp(heads)]);
  }

  private keepMs(agentId: string, skill: SkillRef | null): number {
    const { catalog } = this.engine;
    const served = catalog.find(agentId, skill);
    if (!served) {
      // Retiring a version, or rolling one back, must not cut short the time for which its skill keeps tasks.
      const others = catalog.skillsOf(agentId).filter(({ id }) => id === skill?.id);
      return Math.max(this.finishedMs, ...others.map((other) => this.keepMs(agentId, other)));
    }
    const { ms = this.finishedMs, isCap } = served.keeping ?? {};
    return isCap ? Math.min(ms, this.finishedMs) : ms;
  }

  /** The agent's skills, by how long their tasks are kept. No list stands for all of them. */
  private async bySpan(agentId: string): Promise<Map<number, TaskFilter['skills']>> {
    const served = this.engine.catalog.skillsOf(agentId).map(({ id, version }) => ({ id, version }));
    const outlasts = served.some((skill) => this.keepMs(agentId, skill) > this.finishedMs);
    // The tasks of skills that are no longer served have to go too, and only the store knows those.
    const counts = outlasts
      ? await this.engine.log.index.count({ agentId, states: FINAL_STATES })
      : undefined;
    const spans = new Map<number, TaskFilter['skills']>();
    for (const skill of counts?.map((one) => one.skill) ?? served) {
      const keepMs = this.keepMs(agentId, skill);
      spans.set(keepMs, [...(spans.get(keepMs) ?? []), skill]);
    }
    return outlasts ? spans : spans.set(this.finishedMs, undefined);
  }

  private async tellApp(heads: TaskHead[]): Promise<boolean> {
    if (!this.options.onRemove) return true;
    const going = new Set(heads.map(({ id }) => id));
    try {
      const tasks: RemovedTask[] = [];
      for (const { id, agentId, contextId, callerId, tenant } of heads) {
        const others = await this.engine.log.index.list(
          { agentId, contextId, callerId, tenant },
          { limit: going.size + 1 },
        );
        tasks.push({
          id,
          agentId,
          contextId,
          callerId,
          tenant,
          isLastOfContext: others.every((one) => going.has(one.id)),
        });
      }
      await this.options.onRemove(tasks);
      return true;
    } catch (error) {
      logError(error, 'retention.onRemove');
      return false;
    }
  }

  /** Gives the tasks whose files are gone. */
  private async removeFiles(taskIds: string[]): Promise<string[]> {
    const { storage } = this.engine.services;
    if (!storage) return taskIds;
    const results = await Promise.allSettled(taskIds.map(async (id) => storage.remove(id)));
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) this.logger.error(`Stored files could not be removed: ${String(failure.reason)}`);
    return taskIds.filter((_, index) => results[index]?.status === 'fulfilled');
  }

  private async eachBatch(
    tasks: TaskFilter,
    ageMs: number,
    work: (heads: TaskHead[]) => Promise<unknown>,
  ): Promise<void> {
    const updatedBefore = Math.floor(Date.now() - ageMs);
    if (updatedBefore <= 0 || this.engine.closing) return;
    for await (const heads of this.engine.tasks({ ...tasks, updatedBefore })) {
      // A task with an alarm has a deadline of its own, or an undo that is pending. One that was not undone is the
      // only record of that, until someone has seen to it.
      const due = heads.filter(({ alarmAt, attention }) => alarmAt === undefined && attention !== 'undo');
      if (due.length > 0) await work(due);
      if (this.engine.closing) return;
    }
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { logError } from '../../platform/telemetry/log-error.js';
import { FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import type { Engine } from './engine.js';
import type { TaskFold } from '../state/index.js';
import type { SkillRef, TaskFilter, TaskHead } from '../store.js';
import { LEASE_MS } from '../timing.js';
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

const HOUR = 60 * 60 * 1000;
const DAY = 24 * HOUR;
/** Enough of a log to come to its first message. */
const OPENING_BYTES = 16 * 1024;

export const DEFAULT_WAITING_MS = 30 * DAY;

/** Cancels the tasks that have waited too long, and deletes those that ended long ago, a batch at a time. */
export class Retention {
  private readonly finishedMs: number;
  private readonly waitingMs: number;
  /** For each agent and time to keep, where the next sweep begins. All that ended before has been looked at. */
  private readonly marks = new Map<string, number>();
  private startOverAt = 0;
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
    const spans = this.engine.catalog.agentIds.flatMap((id) => [...this.spansOf(id)]);
    return Math.max(100, Math.min(60_000, ...[this.waitingMs, ...spans].map((ms) => ms / 2)));
  }

  async sweep(): Promise<void> {
    const { engine } = this;
    // What had to stay is looked at again.
    if (Date.now() >= this.startOverAt) {
      this.marks.clear();
      this.startOverAt = Date.now() + HOUR;
    }
    let awaited: Set<string> | undefined;
    for (const agentId of engine.catalog.agentIds) {
      const updatedBefore = Math.max(0, Math.floor(Date.now() - this.waitingMs));
      await this.eachBatch({ agentId, states: WAITING_STATES, updatedBefore }, (heads) =>
        fewAtATime(heads, (head) => engine.cancel(head, { text: EXPIRED, ifUnchanged: true })),
      );
      for (const keepMs of this.spansOf(agentId))
        for await (const tasks of this.pastKeeping(agentId, keepMs))
          await this.eachBatch(tasks, async (heads) => {
            const kept = (awaited ??= await this.childrenOfStuck());
            const needed = await Promise.all(heads.map((head) => this.isNeeded(head).catch(() => true)));
            const due = heads.filter(({ id }, index) => !kept.has(id) && !needed[index]);
            if (due.length > 0) await this.remove(due);
          });
    }
  }

  /** Whether something depends on this task, as a parent does until it has read its child's result. */
  private async isNeeded({ id, state, version, updatedAt }: TaskHead): Promise<boolean> {
    const { log } = this.engine;
    // A retried task holds the keys by which a repeat of its message or its start is known.
    if (state === 'TASK_STATE_FAILED' && (await retryOf(log, id))) return true;
    // A short `keepMs` may be over before a webhook has had its attempts.
    const webhooks = Date.now() - updatedAt < DAY ? await log.webhooks.webhooks(id) : [];
    if (webhooks.some(({ dueAt, cursor }) => dueAt !== null && cursor < version)) return true;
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

  /** Each time for which some of the agent's tasks are kept. */
  private spansOf(agentId: string): Set<number> {
    const own = this.engine.catalog.skillsOf(agentId).map((skill) => this.keepMs(agentId, skill));
    return new Set([this.finishedMs, ...own]);
  }

  /**
   * Filters for the tasks that are kept for this time, and have been. No index has the skill, so a query reads all that
   * ended in its range: each has an hour at most, and a sweep goes on from where the last came to.
   */
  private async *pastKeeping(agentId: string, keepMs: number): AsyncGenerator<TaskFilter> {
    const { index } = this.engine.log;
    const [key, end] = [`${keepMs} ${agentId}`, Math.floor(Date.now() - keepMs)];
    // An end is stored a little after its time, and clocks differ.
    let from = (this.marks.get(key) ?? LEASE_MS) - LEASE_MS;
    while (from < end && !this.engine.closing) {
      const rest = { agentId, states: FINAL_STATES, updatedFrom: from, updatedBefore: end };
      const [oldest] = await index.list(rest, { limit: 1, oldestFirst: true });
      from = Math.min((oldest?.updatedAt ?? end) + HOUR, end);
      const range = { ...rest, updatedBefore: from };
      // The tasks of skills that are no longer served have to go too, and only the store knows those.
      const found = oldest ? (await index.count(range)).map(({ skill }) => skill) : [];
      const skills = found.filter((skill) => this.keepMs(agentId, skill) === keepMs);
      if (skills.length > 0) yield { ...range, skills };
      this.marks.set(key, from);
      await nextTurn();
    }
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

  private async eachBatch(tasks: TaskFilter, work: (heads: TaskHead[]) => Promise<unknown>): Promise<void> {
    if (this.engine.closing) return;
    for await (const heads of this.engine.tasks(tasks)) {
      // A task with an alarm has a deadline of its own, or an undo that is pending. One that was not undone is the
      // only record of that, until someone has seen to it.
      const due = heads.filter(({ alarmAt, attention }) => alarmAt === undefined && attention !== 'undo');
      if (due.length > 0) await work(due);
      if (this.engine.closing) return;
    }
  }
}

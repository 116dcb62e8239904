import { Logger } from '@nestjs/common';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { logError } from '../../platform/telemetry/log-error.js';
import { traced } from '../../platform/telemetry/spans.js';
import type { NoticeEntry } from '../format/index.js';
import {
  escalatesAt,
  pendingNotices,
  TaskWriter,
  type PendingNotice,
  type TaskFold,
} from '../state/index.js';
import type { Notice } from '../task-context.js';
import { taskErrorOf, type Hooks, type Runnable, type RunServices } from '../workflow/index.js';

const ATTEMPTS = 10;
const FIRST_PAUSE_MS = 1000;
const TIMEOUT_MS = 20_000;
/** An attempt that has no outcome by then has died with its process. */
const LOST_AFTER_MS = TIMEOUT_MS + 5000;

interface NoticeHost {
  services: RunServices;
  hooksOf(fold: TaskFold, keys: string[]): Promise<Map<string, Hooks> | undefined>;
  skillOf(fold: TaskFold): Runnable | undefined;
}

/**
 * Escalates assigned questions and calls their `notify`, while the task stays input-required and can be answered.
 *
 * What is due is first claimed, in a write that names the version which it follows. So one process sends it, and
 * nothing begins once an answer or the deadline has won. The outcome is added after whatever is there by then.
 */
export class Notices {
  /** How many tasks have notices under way. */
  busy = 0;

  constructor(private readonly engine: NoticeHost) {}

  /** Sends what is due, and says whether anything was. `onClaimed` is called before any `notify`, which may be slow. */
  async send(fold: TaskFold, onClaimed: () => void): Promise<boolean> {
    const { clock, alarms, log } = this.engine.services;
    const now = clock.now();
    const writer = new TaskWriter(fold);
    if (escalatesAt(fold) <= now) writer.add({ type: 'escalated', at: now });
    const due = pendingNotices(fold, now).filter(({ dueAt }) => dueAt <= now);
    for (const notice of due) writer.add(attemptOf(notice, now + LOST_AFTER_MS));
    if (!writer.hasPending) return false;
    // This throws where the skill is another process's to serve.
    this.engine.skillOf(fold);
    const append = writer.take();
    append.write.alarmAt = alarms.timeFor(fold);
    if ((await log.append(() => append)).outcome !== 'written' || due.length === 0) return true;

    this.busy += 1;
    onClaimed();
    const hooks = this.hooksOf(fold);
    await Promise.allSettled(due.map((notice) => this.attempt(fold, notice, hooks)));
    this.busy -= 1;
    return true;
  }

  private async hooksOf(fold: TaskFold): Promise<Hooks> {
    const key = fold.question?.key ?? '';
    const found = this.engine.skillOf(fold) && (await this.engine.hooksOf(fold, [key]))?.get(key);
    if (found) return found;
    throw new Error(
      'The handler, run again, did not come to the question. If a deploy has removed it, take that back, or cancel the task.',
    );
  }

  private async attempt(fold: TaskFold, pending: PendingNotice, hooks: Promise<Hooks>): Promise<void> {
    const { clock, log, pageOf } = this.engine.services;
    const { id, to, reason, attempts } = pending;
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    let entry: NoticeEntry = { type: 'notice', id, attempts: attempts + 1, sent: true };
    try {
      const notice: Notice = {
        to: structuredClone(to),
        reason,
        get url() {
          return pageOf(fold.id);
        },
        idempotencyKey: id,
        signal,
      };
      Object.defineProperty(notice, 'signal', { enumerable: false });
      const attributes = { 'a2a.task.id': fold.id, 'a2a.notice.reason': reason };
      await traced('a2a notify', { attributes, carrier: fold.request.trace }, () =>
        untilAborted(
          hooks.then(({ notify }) => notify?.(notice)),
          signal,
        ),
      );
    } catch (error) {
      logError(error, `attempt ${attempts + 1} to notify of the question of task ${fold.id}`);
      const retryAt = clock.now() + FIRST_PAUSE_MS * 2 ** attempts;
      entry = { ...attemptOf(pending, retryAt), error: taskErrorOf(error).message.slice(0, 500) };
      if (entry.retryAt === undefined)
        new Logger('A2aTask').error(`Gave up on a notice of task ${fold.id}. Its question stays open.`);
    }
    const text = JSON.stringify(entry);
    const write = { taskId: fold.id, after: 'unfinished' as const, entries: [text], alarmAt: clock.now() };
    await log.append(() => ({ task: fold, write, entries: [entry], bytes: Buffer.byteLength(text) }));
  }
}

function attemptOf({ id, attempts }: PendingNotice, retryAt: number): NoticeEntry {
  return {
    type: 'notice',
    id,
    attempts: attempts + 1,
    retryAt: attempts + 1 < ATTEMPTS ? retryAt : undefined,
  };
}

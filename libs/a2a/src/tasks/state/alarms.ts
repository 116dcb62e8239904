import { isFinal, isWaiting } from '../../wire/states.js';
import type { Clock } from '../clock.js';
import { LEASE_MS } from '../timing.js';
import type { Append } from './task-writer.js';
import { escalatesAt, pendingNotices } from './assignment.js';
import type { TaskFold } from './fold.js';
import type { Operation } from './journal.js';

/** A child is asked for news after a tenth of the time that it has taken so far, within these bounds. */
const CHILD_POLL_MS = { least: 500, most: 60_000 };
/** The pause before a stuck task is tried again doubles each time. */
const STUCK_PAUSE_MS = { least: 2000, most: 60 * 60 * 1000 };

/** The steps of an ended task that are still to be undone, newest first. */
export function pendingUndos({ status, journal }: TaskFold): Operation[] {
  if (!isFinal(status.state) || status.state === 'TASK_STATE_COMPLETED') return [];
  return journal.undoable().filter(({ undo }) => undo?.state === 'pending');
}

/** Whether a task that has ended has steps to undo, or children to cancel. */
export function needsCleanUp(fold: TaskFold): boolean {
  if (!fold.usesAlarm || !isFinal(fold.status.state)) return false;
  return fold.journal.children.size > 0 || pendingUndos(fold).length > 0;
}

/**
 * When a task that no process holds next needs one. It follows from the log, so an alarm is only a reminder:
 * one that rings early or twice is set again, and changes nothing.
 */
export class Alarms {
  constructor(
    private readonly clock: Clock,
    /** How long a wait with no deadline of its own may last. */
    readonly waitingMs: number,
  ) {}

  /** Has the write set the task's alarm, if it is one that can change it. */
  addTo({ write }: Append, fold: TaskFold): void {
    if (write.head && fold.usesAlarm) write.alarmAt = this.timeFor(fold);
  }

  timeFor(fold: TaskFold, hasOwnChild = false): number | null {
    const { status, stuck, question } = fold;
    // Whoever ended the task cleans up at once. The alarm is for when that process dies.
    if (isFinal(status.state)) return needsCleanUp(fold) ? this.clock.later(LEASE_MS) : null;
    if (stuck && fold.isSuspended)
      return this.clock.later(Math.min(STUCK_PAUSE_MS.least * 2 ** (stuck.tries - 1), STUCK_PAUSE_MS.most));
    const watches = isWaiting(status.state) ? question?.child : fold.waits.some(({ watch }) => watch);
    const { least, most } = CHILD_POLL_MS;
    const pause = Math.max(least, Math.min((Date.now() - Date.parse(status.timestamp ?? '')) / 10, most));
    const time = Math.min(
      this.dueAt(fold),
      this.expiresAt(fold, hasOwnChild),
      escalatesAt(fold),
      ...pendingNotices(fold, this.clock.now()).map(({ dueAt }) => dueAt),
      watches ? this.clock.later(pause) : Infinity,
    );
    return time === Infinity ? null : Math.ceil(time);
  }

  /** When the handler can go on. */
  dueAt(fold: TaskFold): number {
    if (fold.needsRun || (fold.stuck && fold.isSuspended)) return this.clock.now();
    const deadline = (isWaiting(fold.status.state) ? fold.question?.until : undefined) ?? Infinity;
    return fold.waits.reduce((time, wait) => Math.min(time, fold.journal.dueAt(wait)), deadline);
  }

  /**
   * When it has waited too long for what has no deadline. Retention sees to a question that has no alarm, and one from
   * a child in the same store lasts as long as that child does.
   */
  expiresAt({ status, question, waits, journal }: TaskFold, hasOwnChild: boolean): number {
    const hasAlarm = isWaiting(status.state) && (question?.child || question?.assignment || waits.length > 0);
    const asked = hasAlarm && !hasOwnChild ? journal.operations.get(question?.key ?? '') : undefined;
    const endless = [...waits.filter(({ kind }) => kind === 'event'), ...(asked ? [asked] : [])].filter(
      ({ until }) => until === undefined,
    );
    const first = endless.reduce((time, { startedAt = 0 }) => Math.min(time, startedAt), Infinity);
    const epoch = endless.reduce((least, one) => Math.min(least, one.epoch), Infinity);
    // A sleep that began with it, as in a race, is its deadline. A later one may be a reminder that comes for ever.
    return waits.reduce(
      (time, one) => (one.kind === 'sleep' && one.epoch <= epoch ? Math.max(time, one.until ?? 0) : time),
      first + this.waitingMs,
    );
  }
}

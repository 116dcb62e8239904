import { isFinal, isWaiting } from '../../wire/states.js';
import type { Clock } from '../clock.js';
import type { Wait } from '../format/index.js';
import type { Append, TaskFold } from '../state/index.js';
import { LEASE_MS } from '../timing.js';

/** A child is asked for news after a tenth of the time that it has taken so far, within these bounds. */
const CHILD_POLL_MS = { least: 500, most: 60_000 };

/** Whether a task that has ended has steps to undo, or children to cancel. */
export function needsCleanUp({ status, replay }: TaskFold): boolean {
  if (!replay.usesAlarm || !isFinal(status.state)) return false;
  return replay.children.size > 0 || (status.state !== 'TASK_STATE_COMPLETED' && replay.toUndo().length > 0);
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
    if (write.head && fold.replay.usesAlarm) write.alarmAt = this.timeFor(fold);
  }

  timeFor(fold: TaskFold): number | null {
    // Whoever ended the task cleans up at once. The alarm is for when that process dies.
    if (isFinal(fold.status.state)) return needsCleanUp(fold) ? this.clock.later(LEASE_MS) : null;
    const watches = isWaiting(fold.status.state)
      ? fold.question?.child
      : fold.replay.suspension?.waits.some(({ child }) => child);
    const { least, most } = CHILD_POLL_MS;
    const pause = Math.max(least, Math.min((Date.now() - lastStatusAt(fold)) / 10, most));
    const time = Math.min(
      this.dueAt(fold),
      this.expiresAt(fold),
      watches ? this.clock.later(pause) : Infinity,
    );
    return time === Infinity ? null : Math.ceil(time);
  }

  /** When the handler can go on. */
  dueAt(fold: TaskFold): number {
    const { status, question, replay } = fold;
    if (isWaiting(status.state)) return question?.until ?? Infinity;
    const timeOf = ({ kind, name, until = Infinity }: Wait): number =>
      (kind === 'event' ? replay.waits.nextEvent(name, until)?.at : undefined) ?? until;
    return (replay.suspension?.waits ?? []).reduce((time, wait) => Math.min(time, timeOf(wait)), Infinity);
  }

  /** When it has waited too long for what has no deadline. Retention sees to a question that has no alarm. */
  expiresAt(fold: TaskFold): number {
    const { status, question, replay } = fold;
    if (isWaiting(status.state)) {
      return question?.child && question.until === undefined ? lastStatusAt(fold) + this.waitingMs : Infinity;
    }
    const endless = replay.suspension?.waits.filter(
      ({ kind, until }) => kind === 'event' && until === undefined,
    );
    return Math.min(
      ...(endless ?? []).map(({ key }) => (replay.waits.get(key)?.since ?? 0) + this.waitingMs),
    );
  }
}

function lastStatusAt({ status }: TaskFold): number {
  return Date.parse(status.timestamp ?? '');
}

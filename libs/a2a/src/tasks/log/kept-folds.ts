import { Lane, memory, type Hold } from '../../platform/back-pressure/index.js';
import { isFinal } from '../../wire/states.js';
import { TaskFold } from '../state/index.js';

/** A shorter log is read again in less time than its fold takes to copy. */
const LEAST_ENTRIES = 100;
const MOST_KEPT = 1000;
const IDLE_MS = 60_000;

/** A fold of what the store has given, and of nothing else: no run and no app has had it. */
export class Reading {
  readonly fold = new TaskFold();
  weight = 0;
  /** The text of its latest entry, which shows whether the store still has the same log. */
  last: string | undefined;
  /** One reader has it at a time. */
  readonly turns = new Lane(1);
}

/** The folds of long tasks that wait, so that an event or a wake reads only what is new in the log. */
export class KeptFolds {
  private readonly kept = new Map<string, { reading: Reading; hold: Hold; timer: NodeJS.Timeout }>();

  get(taskId: string): Reading | undefined {
    return this.kept.get(taskId)?.reading;
  }

  /** Keeps it if it is worth that, and there is room. Tells whether it did. */
  keep(taskId: string, reading: Reading): boolean {
    const { fold, weight } = reading;
    if ((this.get(taskId)?.fold.version ?? 0) > fold.version) return false;
    this.drop(taskId);
    const waits = (fold.usesAlarm || fold.hasOperations) && !isFinal(fold.status.state);
    const hold = waits && fold.version >= LEAST_ENTRIES && memory.kept.tryTake(weight);
    if (!hold) return false;
    if (this.kept.size >= MOST_KEPT) this.drop(this.kept.keys().next().value as string);
    this.kept.set(taskId, { reading, hold, timer: setTimeout(() => this.drop(taskId), IDLE_MS).unref() });
    return true;
  }

  drop(taskId: string): void {
    const kept = this.kept.get(taskId);
    this.kept.delete(taskId);
    clearTimeout(kept?.timer);
    kept?.hold.release();
  }
}

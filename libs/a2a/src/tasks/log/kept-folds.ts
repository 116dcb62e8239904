import { MemoryCache, Semaphore } from '../../platform/back-pressure/index.js';
import { isFinal } from '../../wire/states.js';
import { TaskFold } from '../state/index.js';

/** A shorter log is read again in less time than its fold takes to copy. */
const LEAST_ENTRIES = 100;

/** A fold of what the store has given, and of nothing else: no run and no app has had it. */
export class Reading {
  readonly fold = new TaskFold();
  weight = 0;
  /** The text of its latest entry, which shows whether the store still has the same log. */
  last: string | undefined;
  /** One reader has it at a time. */
  readonly turns = new Semaphore(1);
}

/** The folds of long tasks that wait, so that an event or a wake reads only what is new in the log. */
export class KeptFolds extends MemoryCache<Reading> {
  /** Keeps it if it is worth that, and there is room. Tells whether it did. */
  keep(taskId: string, reading: Reading): boolean {
    const { fold, weight } = reading;
    if ((this.get(taskId)?.fold.version ?? 0) > fold.version) return false;
    this.delete(taskId);
    const waits = (fold.usesAlarm || fold.hasOperations) && !isFinal(fold.status.state);
    return waits && fold.version >= LEAST_ENTRIES && this.set(taskId, reading, weight);
  }
}

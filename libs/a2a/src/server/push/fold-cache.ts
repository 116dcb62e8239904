import type { Entry } from '../../tasks/format/index.js';
import type { TaskLog, TaskVersion } from '../../tasks/log/index.js';
import { memory, weightOf, weightOfFold, type Hold } from '../../platform/back-pressure/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { isActive } from '../../wire/states.js';

interface CachedFold {
  fold: TaskFold;
  weight: number;
  hold: Hold;
  timer: NodeJS.Timeout;
}

const IDLE_MS = 60_000;
const MOST_KEPT = 1000;

/** A 0.3 webhook gets the whole task at each status. Its fold is kept from one to the next, or each would reread the log. */
export class FoldCache {
  private readonly kept = new Map<string, CachedFold>();

  constructor(private readonly log: TaskLog) {}

  /** What `see` takes from the task at this version. `read` gives the entry that follows a version. */
  async view<T>(
    key: string,
    task: TaskVersion,
    read: (after: number) => Promise<Entry | undefined>,
    see: (fold: TaskFold) => T,
  ): Promise<T | undefined> {
    const before = this.kept.get(key);
    this.kept.delete(key);
    clearTimeout(before?.timer);
    try {
      const known = before && before.fold.version <= task.version ? before : undefined;
      const fold = known?.fold ?? (await this.log.load(task));
      if (!fold) return undefined;
      let weight = known?.weight ?? weightOfFold(fold);
      while (fold.version < task.version) {
        const entry = await read(fold.version);
        if (!entry) return undefined;
        fold.apply(entry, 0);
        // A status takes the place of the last.
        if (entry.type !== 'status' || entry.question) weight += weightOf(entry);
      }
      before?.hold.release();
      if (isActive(fold.status.state)) this.keep(key, fold, weight);
      return see(fold);
    } finally {
      before?.hold.release();
    }
  }

  close(): void {
    for (const key of this.kept.keys()) this.drop(key);
  }

  private keep(key: string, fold: TaskFold, weight: number): void {
    if (this.kept.size >= MOST_KEPT) this.drop(this.kept.keys().next().value as string);
    const hold = memory.kept.tryTake(weight);
    if (hold)
      this.kept.set(key, { fold, weight, hold, timer: setTimeout(() => this.drop(key), IDLE_MS).unref() });
  }

  private drop(key: string): void {
    const kept = this.kept.get(key);
    this.kept.delete(key);
    clearTimeout(kept?.timer);
    kept?.hold.release();
  }
}

import type { Entry } from '../../tasks/format/index.js';
import type { TaskLog, TaskVersion } from '../../tasks/log/index.js';
import { MemoryCache, weightOf, weightOfFold } from '../../platform/back-pressure/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { isActive } from '../../wire/states.js';

/** A 0.3 webhook gets the whole task at each status. Its fold is kept from one to the next, or each would reread the log. */
export class FoldCache {
  private readonly kept = new MemoryCache<{ fold: TaskFold; weight: number }>();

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
    if (isActive(fold.status.state)) this.kept.set(key, { fold, weight }, weight);
    return see(fold);
  }

  close(): void {
    this.kept.clear();
  }
}

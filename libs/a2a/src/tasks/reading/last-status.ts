import type { StatusEntry } from '../format/index.js';
import type { TaskLog, TaskVersion } from '../log/index.js';

/**
 * The task's status at this version, with its question or its error, without loading the task. The log is read
 * from its end, where a task that waits or has ended has that entry.
 */
export async function lastStatus(
  log: TaskLog,
  { id, version }: TaskVersion,
): Promise<StatusEntry | undefined> {
  // Entry by entry, since a page would run on into whatever large entry comes next. Then in ever longer stretches.
  for (let end = version, tries = 0; end > 0; tries++) {
    const start = Math.max(0, end - (tries < 4 ? 1 : 2 ** tries));
    let found: StatusEntry | undefined;
    for (let at = start; at < end;) {
      const { entries } = await log.read(id, at, end - at === 1 ? 1 : 64 * 1024);
      if (entries.length === 0) return undefined;
      found = entries.slice(0, end - at).findLast((entry) => entry.type === 'status') ?? found;
      at += entries.length;
    }
    if (found) return found;
    end = start;
  }
  return undefined;
}

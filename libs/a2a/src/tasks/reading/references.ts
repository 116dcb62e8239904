import type { Task } from '../../wire/types.js';
import type { TaskLog } from '../log/index.js';
import { weightOf } from '../../platform/back-pressure/index.js';
import { Keeping } from './keeping.js';

/** Those of these tasks that still exist, as copies. They count as in use until `done` settles. */
export async function referencedTasks(
  log: TaskLog,
  ids: readonly string[],
  done: Promise<unknown>,
): Promise<Task[]> {
  const tasks: Task[] = [];
  const keeping = new Keeping();
  try {
    for (const id of ids) {
      const task = (await log.latest(id))?.toTask();
      if (!task) continue;
      keeping.add(weightOf(task));
      tasks.push(task);
    }
    return tasks;
  } finally {
    keeping.releaseAfter(done);
  }
}

import { digest } from '../format/index.js';
import type { TaskLog } from '../log/index.js';

/** The store gives this key to one write: the first of the task's retry, or one of its own that rules a retry out. */
export function retryKeyOf(id: string): string {
  return digest(['retry', id]);
}

/** The id of the task that retries this one, if there is one. */
export async function retryOf(log: TaskLog, id: string): Promise<string | undefined> {
  const as = await log.index.findMessage(retryKeyOf(id));
  return as === id ? undefined : as;
}

/** The id of the last in this task's chain of retries, which is its own if it has none. */
export async function lastRetryOf(log: TaskLog, id: string): Promise<string> {
  const next = await retryOf(log, id);
  return next ? lastRetryOf(log, next) : id;
}

import type { RemovedTask } from '../tasks/scheduler/index.js';
import { threadIdOf } from '../tasks/workflow/index.js';

const tails = new Map<string, Promise<unknown>>();

/**
 * Runs `work` after all earlier work on the thread in this process. Two runs at once would each
 * branch from the same checkpoint, and the thread would remember only one of them.
 */
export function inTurn<T>(threadId: string, work: () => Promise<T>): Promise<T> {
  const result = (tails.get(threadId) ?? Promise.resolve()).then(work);
  const forget = (): void => {
    if (tails.get(threadId) === tail) tails.delete(threadId);
  };
  const tail = result.then(forget, forget);
  tails.set(threadId, tail);
  return result;
}

/**
 * Deletes the threads that these tasks leave behind, for the module's `retention.onRemove`. A
 * conversation's thread goes with its last task.
 */
export async function removeCheckpoints(
  checkpointer: { deleteThread(threadId: string): Promise<void> },
  tasks: readonly RemovedTask[],
): Promise<void> {
  const hasOwnThread = (task: RemovedTask): boolean => threadIdOf(task) !== threadIdOf({ ...task, id: '' });
  const ended = tasks.filter((task) => task.isLastOfContext || hasOwnThread(task));
  for (const threadId of new Set(ended.map(threadIdOf))) await checkpointer.deleteThread(threadId);
}

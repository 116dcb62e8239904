import type { BaseCheckpointSaver } from '@langchain/langgraph';
import { reachesContext } from '../../tasks/caller.js';
import { digest, threadDigest } from '../../tasks/format/index.js';
import type { RemovedTask } from '../../tasks/scheduler/index.js';
import { stampOf } from './checkpoints.js';

/** A digest of the agent, the caller and the context; of the task, where the caller cannot reach its context. */
export function threadIdOf(task: Omit<RemovedTask, 'isLastOfContext'>): string {
  const { id, agentId, contextId, callerId, tenant } = task;
  const isShared = reachesContext(callerId === null ? undefined : { id: callerId }, contextId);
  const thread = threadDigest(agentId, callerId, isShared ? contextId : id);
  return tenant === null ? thread : digest([thread, tenant]);
}

/**
 * Deletes the threads that these tasks leave behind, for the module's `retention.onRemove`. A
 * conversation's thread goes with its last task.
 *
 * @example
 * ```ts
 * retention: { onRemove: (tasks) => removeCheckpoints(checkpointer, tasks) }
 * ```
 */
export async function removeCheckpoints(
  checkpointer: Pick<BaseCheckpointSaver, 'deleteThread' | 'getTuple'>,
  tasks: readonly RemovedTask[],
): Promise<void> {
  for (const task of tasks) {
    if (!task.isLastOfContext && threadIdOf(task) === threadIdOf({ ...task, id: '' })) continue;
    await checkpointer.deleteThread(threadIdOf(task));
    if (task.tenant === null) continue;
    // Tasks of format 1 used the thread of a caller with no tenant, which stays if there is such a caller.
    const thread_id = threadIdOf({ ...task, tenant: null });
    const latest = await checkpointer.getTuple({ configurable: { thread_id } });
    if (latest && stampOf(latest)?.tenant !== null) await checkpointer.deleteThread(thread_id);
  }
}

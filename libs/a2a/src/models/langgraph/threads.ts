import type { BaseCheckpointSaver } from '@langchain/langgraph';
import { reachesContext } from '../../tasks/caller.js';
import { TaskFailedException } from '../../tasks/exceptions.js';
import { digest, threadDigest } from '../../tasks/format/index.js';
import type { RemovedTask } from '../../tasks/scheduler/index.js';
import { stampOf, type CheckpointStamp } from './checkpoints.js';
import type { Graph } from './graph.js';

type ThreadOwner = Omit<RemovedTask, 'isLastOfContext'>;
type Reader = Pick<BaseCheckpointSaver, 'getTuple'>;

/** The writers that have run in this process. Any other may be today's graph as it was before a deploy. */
const liveWriters = new Set<string>();

/** A digest of the agent, the caller and the context; of the task, where the caller cannot reach its context. */
export function threadIdOf(task: ThreadOwner): string {
  const { id, agentId, contextId, callerId, tenant } = task;
  const isShared = reachesContext(callerId === null ? undefined : { id: callerId }, contextId);
  const thread = threadDigest(agentId, callerId, isShared ? contextId : id);
  return tenant === null ? thread : digest([thread, tenant]);
}

/** The thread for a new turn. A conversation that began in format 1 stays in the thread that it has. */
export async function findThread(
  checkpointer: Reader | false | undefined,
  task: ThreadOwner,
): Promise<string> {
  const thread_id = threadIdOf(task);
  if (!checkpointer || task.tenant === null || (await checkpointer.getTuple({ configurable: { thread_id } })))
    return thread_id;
  return (await threadWithoutTenant(checkpointer, task)) ?? thread_id;
}

/** Format 1 named threads with no tenant, and stamped no checkpoint. The first caller to go on in one owns it. */
async function threadWithoutTenant(checkpointer: Reader, task: ThreadOwner): Promise<string | undefined> {
  const thread_id = threadIdOf({ ...task, tenant: null });
  const latest = await checkpointer.getTuple({ configurable: { thread_id } });
  const { tenant = task.tenant } = stampOf(latest) ?? {};
  return latest && tenant === task.tenant ? thread_id : undefined;
}

export function writerOf(skillId: string | undefined, { name, channels }: Graph): CheckpointStamp['writer'] {
  const writer = { skillId, graph: digest([name, Object.keys(channels ?? {}).sort()]) };
  liveWriters.add(digest(writer));
  return writer;
}

/** Throws if a turn with the stamp `own` would begin from another tenant's or another graph's state. */
export function assertOwnThread(own: CheckpointStamp, latest: CheckpointStamp | undefined): void {
  if (!latest) return;
  if (latest.tenant !== own.tenant)
    throw new TaskFailedException('This context is taken. Use a new contextId.');
  const { skillId, graph } = latest.writer;
  if (skillId === own.writer.skillId || graph === own.writer.graph || !liveWriters.has(digest(latest.writer)))
    return;
  throw new Error(
    `The skills "${skillId}" and "${own.writer.skillId}" run different graphs on one thread, so each would get the other's ` +
      'state. Give each graph a checkpointer with storage of its own, or name its thread in config.configurable.thread_id.',
  );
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
    if (task.tenant !== null) await checkpointer.deleteThread(threadIdOf(task));
    const other = await threadWithoutTenant(checkpointer, task);
    if (other) await checkpointer.deleteThread(other);
  }
}

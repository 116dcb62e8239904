import { MIB } from '../../wire/limits.js';
import { isFinal } from '../../wire/states.js';
import type { Message, Task } from '../../wire/types.js';
import { ownerOf, reachesContext } from '../caller.js';
import { agentMessage, RESPONSE } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { memory, weightOf, type Permit } from '../../platform/back-pressure/index.js';
import type { TaskFold } from '../state/index.js';

/** The most that the turns of other tasks add to a conversation. */
const EARLIER_BYTES = 32 * MIB;

/**
 * The last turns between this task's caller and its agent in its context, oldest first. They count as in use
 * until `done` settles, or else only while they are gathered.
 */
export async function conversationOf(
  log: TaskLog,
  current: TaskFold,
  limit: number,
  done?: Promise<unknown>,
): Promise<Message[]> {
  if (limit <= 0) return [];
  const newestFirst = messagesIn(current).slice(-limit).reverse();
  const { agentId, contextId, caller } = current;
  if (newestFirst.length >= limit || !reachesContext(caller, contextId)) return newestFirst.reverse();

  const keeping = new Keeping();
  try {
    for (const head of await log.index.list({ agentId, contextId, ...ownerOf(caller) }, { limit })) {
      if (head.id === current.id) continue;
      const turns = await log.view(head, (fold) => messagesIn(fold).slice(newestFirst.length - limit));
      for (const turn of turns?.reverse() ?? []) {
        const weight = weightOf(turn);
        if (keeping.weight + weight > EARLIER_BYTES) return newestFirst.reverse();
        keeping.add(weight);
        newestFirst.push(turn);
      }
      if (newestFirst.length >= limit) break;
    }
    return newestFirst.reverse();
  } finally {
    keeping.releaseAfter(done);
  }
}

/** What was said in a task, and its result if it has ended. */
export function messagesIn(fold: TaskFold): Message[] {
  const { history, status } = fold;
  if (!isFinal(status.state)) return history;
  const response = status.state === 'TASK_STATE_COMPLETED' ? fold.artifacts.get(RESPONSE) : undefined;
  const result = response ? agentMessage(fold, response.parts, `${fold.id}-${RESPONSE}`) : status.message;
  return result ? [...history, result] : history;
}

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

/** What a run has read of other tasks, as it counts in `memory.runs`. */
class Keeping {
  weight = 0;
  private permit: Permit | undefined;

  /** Throws a 503 if there is no room. To wait for some, with a part in hand, could keep two runs waiting for each other. */
  add(weight: number): void {
    this.permit?.release();
    this.permit = memory.runs.takeOrThrow((this.weight += weight));
  }

  releaseAfter(done: Promise<unknown> = Promise.resolve()): void {
    const release = (): void => this.permit?.release();
    done.then(release, release);
  }
}

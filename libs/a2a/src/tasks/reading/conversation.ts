import { isFinal } from '../../wire/states.js';
import type { Message } from '../../wire/types.js';
import { reachesContext } from '../caller.js';
import { agentMessage, RESPONSE } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskLog } from '../log/index.js';

/** The last turns between this task's caller and its agent in its context, oldest first. */
export async function conversationOf(log: TaskLog, current: TaskFold, limit: number): Promise<Message[]> {
  if (limit <= 0) return [];
  const { agentId, contextId, caller } = current;
  const turns = [turnsOf(current)];
  if (reachesContext(caller, contextId)) {
    const filter = { agentId, contextId, callerId: caller?.id ?? null };
    const heads = await log.index.list(filter, { limit });
    let count = current.history.length;
    for (const head of heads) {
      if (count >= limit) break;
      const fold = head.id === current.id ? undefined : await log.load(head);
      if (!fold) continue;
      turns.push(turnsOf(fold));
      count += turns.at(-1)?.length ?? 0;
    }
  }
  return turns.reverse().flat().slice(-limit);
}

function turnsOf(fold: TaskFold): Message[] {
  const { history, status } = fold;
  if (!isFinal(status.state)) return history;
  const response = status.state === 'TASK_STATE_COMPLETED' ? fold.artifacts.get(RESPONSE) : undefined;
  const result = response ? agentMessage(fold, response.parts, `${fold.id}-${RESPONSE}`) : status.message;
  return result ? [...history, result] : history;
}

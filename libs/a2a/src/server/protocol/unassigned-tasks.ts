import { ownerOf, type Owner } from '../../tasks/caller.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { TaskHead } from '../../tasks/store.js';
import type { PushConfig } from '../../wire/types.js';
import type { Gate } from './gate.js';
import type { EventStream } from './operations.js';

// A task that asks "which skill?" has met no skill's guards, and where only skills have guards it has no owner
// either. Whoever watches it has to pass those guards too, once it has its skill.

/** Ends the stream before any event of a skill whose task this subscriber could not open. */
export function whileReadable(gate: Gate, log: TaskLog, head: TaskHead, events: EventStream): EventStream {
  if (head.skill) return events;
  let isCleared = false;
  const end = async (): ReturnType<EventStream['next']> =>
    (await events.return?.()) ?? { done: true, value: undefined };
  return {
    async next() {
      const batch = await events.next();
      if (batch.done || isCleared) return batch;
      // The head is read after the events, so it is at least as new.
      const now = await log.head(head.id);
      if (now && !now.skill) return batch;
      isCleared = now !== undefined && (await gate.tryOpen(now)) !== undefined;
      return isCleared ? batch : end();
    },
    return: end,
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

/** Notes who each skill's guards take a webhook's registrant for, since its request is long gone by the time that matters. */
export async function withRegistrant<Config extends PushConfig>(
  gate: Gate,
  task: Pick<TaskHead, 'skill'>,
  config: Config,
): Promise<Config & { admitted?: Record<string, Owner> }> {
  if (task.skill) return config;
  const admitted: [string, Owner][] = [];
  for (const skill of gate.agent.skills.firsts) {
    const admission = await gate.tryAdmit(skill);
    if (admission) admitted.push([skill.id, ownerOf(admission.caller)]);
  }
  return { ...config, admitted: Object.fromEntries(admitted) };
}

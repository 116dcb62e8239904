import { scrypt } from 'node:crypto';
import type { Agent } from '../../../skills/agent/index.js';
import { secretNamesOf, Secrets } from '../../../tasks/secrets/index.js';
import type { TaskFold } from '../../../tasks/state/index.js';
import type { Message } from '../../../wire/types.js';

// A message's deduplication key is a digest of all of it, and all but its secrets is stored beside that key. So whoever
// has a dump could try billions of passwords a second. Such a key is hashed again, as a stored password would be.

/** This must hold for a repeat of the message as for the first, though the task has moved on in between. */
export function mayHaveSecret({ parts, taskId }: Message, agent: Agent, task: TaskFold | undefined): boolean {
  const asked = taskId !== undefined && task?.hasOperations ? task.journal.all : [];
  // A task may also ask for the secrets of its input.
  const versions = taskId === undefined ? [] : agent.skills.all.filter(({ id }) => id === task?.skill?.id);
  return (
    asked.some(({ question }) => secretNamesOf(question?.schema).length > 0) ||
    versions.some(({ input }) => secretNamesOf(input.schema).length > 0) ||
    new Secrets(agent.skills.secretNames).areIn(parts)
  );
}

/** The message's id and its caller's are in `key`, and serve as the salt. */
export function slowKey(key: string): Promise<string> {
  return new Promise((resolve, reject) =>
    scrypt(key, '', 32, (error, hash) => (error ? reject(error) : resolve(hash.toString('base64url')))),
  );
}

import { digest } from '../../tasks/format/index.js';
import type { Standing } from './standing.js';

// A `requestState` names a task and one of its questions. It grants nothing: the guards and the task's owner decide
// who may answer. Its seal, which needs no key that processes would have to share, shows that it is unaltered.

export function writeState({ task, secret }: Standing, questionId: string, toolName: string): string {
  return [task.id, digest([task.id, questionId, toolName, secret]), questionId].join('.');
}

/** What the state claims. It is genuine if `writeState` gives the same again. */
export function readState(state: string): { taskId: string; questionId: string } {
  const [taskId = '', , ...rest] = state.split('.');
  return { taskId, questionId: rest.join('.') };
}

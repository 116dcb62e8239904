import { A2aError } from '../../wire/errors.js';
import type { Limits } from '../../wire/limits.js';
import type { Problem } from '../../wire/problem.js';
import { stateInWords } from '../../wire/states.js';
import type { TaskFold } from '../state/index.js';

/** The error for input that a skill with `onInvalidInput: 'reject'` turns down. */
export function rejection(problems: Problem[]): A2aError {
  const violations = problems.map(({ pointer, message }) => ({ field: pointer, description: message }));
  const words = problems.map(({ pointer, message }) => `${pointer || 'the input'}: ${message}`).join('; ');
  return new A2aError('InvalidParams', `The input is not valid. ${words}`, { violations });
}

export function notWaiting(fold: TaskFold): A2aError {
  const state = stateInWords(fold.status.state);
  return new A2aError(
    'UnsupportedOperation',
    `The task is ${state}, and takes a message only while it waits for one.`,
  );
}

export function taskTooLarge({ taskBytes }: Limits): A2aError {
  return new A2aError('TooLarge', `The task would grow past limits.taskBytes (${taskBytes} bytes).`);
}

/** The store has turned a message away. */
export class WriteConflict extends A2aError {
  constructor(readonly outcome: 'conflict' | 'duplicate') {
    super('UnsupportedOperation', 'The task has just moved on, and takes no message now.');
  }
}

/** The router has thrown. A task that waits asks again, and any other message is refused for now. */
export class RouterFailure extends A2aError {
  constructor(readonly errorId: string) {
    super('Unavailable', `The agent could not read the message just now (error id ${errorId}). Try again.`);
  }
}

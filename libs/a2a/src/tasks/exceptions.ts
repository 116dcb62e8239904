import { BadRequestException } from '@nestjs/common';
import type { Content } from '../content/content.js';
import { fieldsOf } from '../content/to-parts.js';
import { problemsInWords, type Problem } from '../wire/problem.js';
import { stateInWords } from '../wire/states.js';
import type { TaskState } from '../wire/types.js';

/** Ends a run in a state of the handler's choosing, with `content` as the status message. */
export abstract class TaskException extends Error {
  protected constructor(
    readonly state: TaskState,
    readonly content: Content | undefined,
  ) {
    super((content && fieldsOf(content).text) || `The task is ${stateInWords(state)}.`);
    this.name = new.target.name;
  }
}

/** Fails the task. The caller sees `content`, which may hold data. */
export class TaskFailedException extends TaskException {
  constructor(content?: Content) {
    super('TASK_STATE_FAILED', content);
  }
}

/** Declines the task. The caller sees `content`, which may hold data. */
export class TaskRejectedException extends TaskException {
  constructor(content?: Content) {
    super('TASK_STATE_REJECTED', content);
  }
}

/** Cancels the task. The caller sees `content`, which may hold data. */
export class TaskCanceledException extends TaskException {
  constructor(content?: Content) {
    super('TASK_STATE_CANCELED', content);
  }
}

/** Puts the task in auth-required. Any answer runs the handler again and proves nothing, so check again. */
export class AuthRequiredException extends TaskException {
  constructor(content?: Content) {
    super('TASK_STATE_AUTH_REQUIRED', content);
  }
}

/**
 * From a handler, treated as input that breaks the schema. `A2aTasks.answer` throws it for an invalid
 * answer. On a route it is a 400, so one method can be both.
 */
export class InvalidInputException extends BadRequestException {
  constructor(readonly errors: Problem[]) {
    super({ statusCode: 400, message: `The input is not valid: ${problemsInWords(errors)}`, errors });
  }
}

/** The throw behind `ask`, and what a run that is over gets for any further step or output. */
export class RunOver extends Error {
  override readonly name = 'AbortError';
}

/** Output that cannot be sent. Its message is for the log, never for the caller. */
export class OutputError extends Error {
  override readonly name = 'OutputError';
}

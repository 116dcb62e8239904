import { BadRequestException } from '@nestjs/common';
import type { Content } from '../content/content.js';
import { fieldsOf } from '../content/to-parts.js';
import type { JsonValue } from '../wire/json.js';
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
 * From a handler, it asks for corrected input or, once a step or a wait is recorded, rejects the task.
 * `A2aTasks.answer` throws it for an invalid answer. On a route it is a 400, so one method can be both.
 *
 * @example
 * ```ts
 * throw new InvalidInputException([{ pointer: '/orderId', message: 'is no order of yours' }]);
 * ```
 */
export class InvalidInputException extends BadRequestException {
  constructor(readonly errors: Problem[]) {
    super({ statusCode: 400, message: `The input is not valid: ${problemsInWords(errors)}`, errors });
  }
}

/** Marks whatever a step has thrown. Jest loads the library anew for each test file, and all its copies must know the mark. */
export const FAILED_STEP = Symbol.for('nest-a2a:failed-step');

/**
 * Whatever a step throws also passes as one of these, on the run that saw it and on every later one.
 *
 * @example
 * catch (error) { if (!(error instanceof StepFailedError) || error.isUncertain) throw error; await task.step('voucher', issue); }
 */
export class StepFailedError extends Error {
  override readonly name: string = 'StepFailedError';
  /**
   * The work may have had its effect all the same, as after a time-out, a broken connection or a 502. A handler that
   * goes on from such a `commit` without reading this is stuck.
   */
  declare readonly isUncertain: boolean;

  static override [Symbol.hasInstance](value: unknown): value is StepFailedError {
    const isMarked = this === StepFailedError && FAILED_STEP in Object(value);
    return isMarked || Function.prototype[Symbol.hasInstance].call(this, value);
  }

  constructor(
    /** The step's name. */
    readonly step: string,
    message: string,
    /** The name of the error that its work threw. */
    readonly errorName: string,
    /** That error's `data`, an `HttpException`'s response, or else the error's own plain fields, such as `code`. */
    readonly data?: JsonValue,
  ) {
    super(message);
  }
}

/** A handler used its `TaskContext` in a way that cannot work. Trying again would not help. */
export class UsageError extends Error {}

const RUN_OVER = Symbol.for('nest-a2a:run-over');

/** The throw behind a wait, and what a run that is over gets for any further step or output. */
export class RunOver extends Error {
  override readonly name = 'AbortError';
  readonly [RUN_OVER] = true;
}

/**
 * Whether this is the throw that ends a run (behind a question, a wait, a cancel or a shutdown) and no real
 * error. A `catch` around such calls should throw it on.
 *
 * @example
 * ```ts
 * catch (error) { if (isRunOver(error)) throw error; await task.step('alert', () => alert(error)); }
 * ```
 */
export function isRunOver(error: unknown): boolean {
  // Node's own timers and streams wrap the reason of the signal that aborted them.
  return RUN_OVER in Object(error) || RUN_OVER in Object((error as Error | null | undefined)?.cause);
}

/** Output that cannot be sent. Its message is for the log, never for the caller. */
export class OutputError extends Error {
  override readonly name = 'OutputError';
}

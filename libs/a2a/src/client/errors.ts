import { InvalidInputException, isRunOver, TaskException, UsageError } from '../tasks/exceptions.js';
import { ERROR_CODES, type ErrorKind } from '../wire/errors.js';
import type { JsonObject, JsonValue } from '../wire/json.js';
import type { Problem } from '../wire/problem.js';
import type { Task, TaskState } from '../wire/types.js';
import type { AnswerOptions } from './options.js';

/** Why a call gave no result. */
export type FailureReason =
  /** No connection was made, so the agent did not get the request. */
  | 'unreachable'
  /** The connection broke. */
  | 'disconnected'
  /** The agent took longer than `timeoutMs` over one request. */
  | 'timeout'
  /** An HTTP or a protocol error: see `httpStatus` and `code`. */
  | 'refused'
  /** What came back is not A2A. */
  | 'invalid-response'
  /** `trustedKeys` did not sign the card, or the card would take the client's headers from https to http. */
  | 'untrusted'
  /** The input breaks the skill's contract, and was not sent. */
  | 'invalid-input'
  /** The result breaks the skill's contract. */
  | 'invalid-output'
  /** The call's `signal` aborted. */
  | 'aborted'
  /** The task failed, was rejected or canceled, or has a question: see `state`. */
  | 'not-completed';

/** What is known about a call that gave no result. */
export interface FailureDetails {
  reason: FailureReason;
  state?: TaskState;
  taskId?: string;
  text?: string;
  data?: JsonValue;
  errors?: Problem[];
  httpStatus?: number;
  code?: number;
  isUncertain?: boolean;
  cause?: unknown;
}

/** A call to another agent gave no result. The message names the agent and the cause. */
export class AgentCallError extends Error {
  override readonly name: string = 'AgentCallError';
  readonly reason: FailureReason;
  /** The task's last known state, if there is a task. */
  readonly state: TaskState | undefined;
  readonly taskId: string | undefined;
  /** What the agent said, or `''`. */
  readonly text: string;
  /** The data that the agent sent with it. */
  readonly data: JsonValue | undefined;
  /** The fields that were wrong, in the input or in the result. */
  readonly errors: Problem[];
  /** The status of an HTTP error. */
  readonly httpStatus: number | undefined;
  /** The code of an A2A error, as JSON-RPC numbers it, on either binding. */
  readonly code: number | undefined;
  /**
   * The call may have had its effect all the same: its answer was lost, its task goes on, or the agent says so, as this
   * library does after a `commit`. Check it before you do the work another way.
   */
  readonly isUncertain: boolean;

  constructor(
    /** The client's `name`. */
    readonly agent: string,
    /** What the agent did, as the rest of a sentence that starts with its name. */
    readonly summary: string,
    details: FailureDetails,
  ) {
    super(`Agent "${agent}" ${summary}`, 'cause' in details ? { cause: details.cause } : undefined);
    this.reason = details.reason;
    this.state = details.state;
    this.taskId = details.taskId;
    this.text = details.text ?? '';
    this.data = details.data;
    this.errors = details.errors ?? [];
    this.httpStatus = details.httpStatus;
    this.code = details.code;
    this.isUncertain = details.isUncertain ?? mayHaveHadEffect(this);
  }
}

/** The other agent has a question. `answer` carries on the call. */
export class InputRequiredError<Result = unknown> extends AgentCallError {
  override readonly name: string = 'InputRequiredError';
  /** The JSON Schema of the answer, if the question has one. */
  readonly schema: JsonObject | undefined;
  /** Whether only a person's answer counts. */
  readonly fromPerson: boolean;
  /** Sends the answer, and gives what the call would have given. It may throw the next question. */
  readonly answer: (value: unknown, options?: AnswerOptions) => Promise<Result>;

  constructor(
    agent: string,
    summary: string,
    details: FailureDetails & Pick<InputRequiredError<Result>, 'schema' | 'fromPerson' | 'answer'>,
  ) {
    super(agent, summary, details);
    this.schema = details.schema;
    this.fromPerson = details.fromPerson;
    this.answer = details.answer;
  }
}

/** The error's details as JSON. */
export function detailsOf(error: AgentCallError): FailureDetails {
  const { reason, state, taskId, text, data, errors, httpStatus, code, isUncertain } = error;
  return { reason, state, taskId, text, data, errors, httpStatus, code, isUncertain };
}

/** The same error, with a sentence added on what to do. */
export function withRemedy(error: AgentCallError, remedy: string): AgentCallError {
  const details = { ...detailsOf(error), cause: error.cause };
  return new AgentCallError(error.agent, `${error.summary} ${remedy}`, details);
}

/** The same error, for a task that goes on without its caller, who therefore needs its id. */
export function withTask(error: unknown, task: Task | undefined): unknown {
  if (!(error instanceof AgentCallError) || !task) return error;
  const details = {
    ...detailsOf(error),
    taskId: task.id,
    state: task.status.state,
    isUncertain: true,
    cause: error.cause,
  };
  return new AgentCallError(error.agent, error.summary, details);
}

/**
 * A failure on this side, as of the `headers` function, while a task is followed. The task goes on, so that counts as a
 * lost connection. The library's own exceptions say what is to happen, and stay as they are.
 */
export function asBreak(agent: string, cause: unknown, signal: AbortSignal | undefined): unknown {
  const own = [AgentCallError, TaskException, InvalidInputException, UsageError];
  if (signal?.aborted || isRunOver(cause) || own.some((type) => cause instanceof type)) return cause;
  const summary = `could not be asked about its task: ${excerpt(String(Object(cause).message ?? cause))}.`;
  return new AgentCallError(agent, summary, { reason: 'disconnected', cause });
}

/** Whether the agent answered with the JSON-RPC code of one of these errors. */
export function hasCode(error: unknown, ...kinds: ErrorKind[]): boolean {
  return error instanceof AgentCallError && kinds.some((kind) => ERROR_CODES[kind].jsonRpc === error.code);
}

/** Whether a message that met with this error may have been acted on all the same. */
export function mayHaveRun(error: AgentCallError): boolean {
  if (error.reason === 'unreachable') return false;
  const { reason, httpStatus = 0 } = error;
  return reason !== 'refused' || httpStatus >= 500 || httpStatus === 408 || hasCode(error, 'Internal');
}

function mayHaveHadEffect(error: AgentCallError): boolean {
  const { reason, taskId } = error;
  if (reason === 'not-completed') return false;
  return taskId !== undefined || (reason !== 'invalid-input' && reason !== 'untrusted' && mayHaveRun(error));
}

/** Whether the request may work if it is made again. That says nothing about whether it is safe to. */
export function isPassing(error: unknown): error is AgentCallError {
  if (!(error instanceof AgentCallError)) return false;
  const { reason, httpStatus = 0 } = error;
  // Some gateways have statuses of their own for an agent that is away, such as Cloudflare's 520 to 530.
  return (
    ['unreachable', 'disconnected', 'timeout'].includes(reason) ||
    [408, 429].includes(httpStatus) ||
    httpStatus >= 502
  );
}

/** A peer's words, on one line and short enough for a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}…` : text);
}

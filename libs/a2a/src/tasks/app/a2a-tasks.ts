import type { Observable } from 'rxjs';
import type { Content } from '../../content/content.js';
import type { TaskEvent, TaskState } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import type { AnsweredBy } from '../store.js';
import type { TaskRecord } from './records.js';

/** Which tasks `A2aTasks.list` gives. A `callerId`, `tenant` or `assignedTo` that is there but `undefined` throws. */
export interface TaskQuery {
  agentId?: string;
  skillId?: string;
  state?: TaskState;
  /** In any tenant, unless `tenant` is given too. */
  callerId?: string;
  /** `null` gives the tasks that have none. */
  tenant?: string | null;
  /** Only tasks that wait on an `assign` which this person may answer. */
  assignedTo?: Caller;
  /** Occurs, in any case, in the first 200 characters of the input's words and values, or of its questions' `about`. */
  text?: string;
  /** Only tasks whose handler cannot come back to where it stopped. */
  stuck?: true;
  contextId?: string;
  /** Only tasks that wait on a question with this `answeredBy`. */
  answeredBy?: AnsweredBy;
  /** Only tasks whose status last changed before this. */
  updatedBefore?: Date;
  /** Only tasks whose status last changed at this time or later. */
  updatedAfter?: Date;
  /** Default: 50. */
  limit?: number;
  /** From the page before. */
  cursor?: string;
}

/** Which tasks `A2aTasks.erase` deletes. A `callerId` that has tasks in several tenants needs its `tenant`. */
export type EraseTarget = { id: string } | { callerId: string; tenant?: string | null } | { tenant: string };

/** A task for `A2aTasks.start`. */
export interface NewTask {
  skillId: string;
  /** As a caller would send it: text, or `{ data }`, `{ files }` and so on. */
  input: Content;
  /** Needed where several agents have the skill. */
  agentId?: string;
  /** The skill's. By default the one that a caller gets who names none. */
  version?: number;
  /** The task's owner, who can then read and answer it over A2A. */
  caller?: Caller;
  /** The conversation to put it in. By default a new one. */
  contextId?: string;
  /** Gives one task for this agent, skill and caller, however often it is sent, for as long as the task is kept. */
  key?: string;
}

/** Options of what a person does to a task. */
export interface ActionOptions {
  /** Who does it. This is kept on the record, and not shown to the task's caller. */
  by?: Caller;
}

/** Options of `A2aTasks.retry` and `resume`. */
export interface RecoveryOptions extends ActionOptions {
  /** Goes ahead in spite of the risk that the refusal names. */
  force?: boolean;
  /**
   * The steps in doubt that you have found to be done: what each would have returned, by its own name or its whole one on the record.
   *
   * @example
   * ```ts
   * await tasks.retry(id, { by, done: { pay: { reference: 'tx_81' } } });
   * ```
   */
  done?: Record<string, unknown>;
}

/** Whether this process should be sent requests. */
export interface A2aHealth {
  ready: boolean;
  /** Why not. */
  reason?: string;
}

/**
 * The app's own view of its tasks. It is trusted, so no guard runs and nothing is scoped to a caller.
 * An unknown task is a `NotFoundException`, and one in the wrong state a `ConflictException`.
 */
export abstract class A2aTasks {
  /** Every event that this process writes, once it is stored. */
  abstract readonly events$: Observable<TaskEvent>;
  /** The task, or `undefined` if there is none. */
  abstract get(id: string): Promise<TaskRecord | undefined>;
  /** One page of tasks, the latest change of status first. A page of large tasks ends early, so follow `cursor` until it is absent. */
  abstract list(query?: TaskQuery): Promise<{ records: TaskRecord[]; cursor: string | undefined }>;
  /** Cancels a task that has not ended. */
  abstract cancel(id: string, options?: ActionOptions): Promise<TaskRecord>;
  /**
   * Answers the task's question, and resolves once the answer is stored. The run that follows stays the
   * owner's. An invalid answer throws `InvalidInputException` and changes nothing. With `questionId`, it is a
   * `ConflictException` if the task has moved on to another question. A question from `assign` needs `by`, and is a
   * `ForbiddenException` for anyone who may not answer it.
   */
  abstract answer(
    id: string,
    content: Content,
    options?: ActionOptions & { questionId?: string },
  ): Promise<TaskRecord>;
  /** A snapshot and then every later event, whichever process writes it. Completes when the task ends. */
  abstract events(id: string): Observable<TaskEvent>;

  /**
   * Starts a task, and resolves once it is stored. Invalid input throws `InvalidInputException`, and a `key`
   * that came with other input before is a `ConflictException`.
   *
   * @example
   * ```ts
   * await tasks.start({ skillId: 'refund', input: { data: order }, caller, key: order.id });
   * ```
   */
  abstract start(task: NewTask): Promise<TaskRecord>;

  /** The task, once it has ended, asks or is stuck. */
  abstract wait(id: string, options?: { signal?: AbortSignal }): Promise<TaskRecord>;

  /**
   * Stores an event for the task's `waitFor`, whether or not it has come to that yet. For each `name`, one `key` counts once. Data that the open `waitFor` would refuse throws `InvalidInputException`.
   *
   * @example
   * ```ts
   * await tasks.notify(taskId, 'settled', { reference }, { key: webhook.eventId });
   * ```
   */
  abstract notify(id: string, name: string, data?: unknown, options?: { key?: string }): Promise<void>;

  /**
   * Makes a new task from a failed one, with its input, answers, events and finished steps. What ended the task is done
   * again, and so are its undone steps. If other steps began after the failure, it is refused unless `force` is given.
   * Asking twice gives the same task.
   */
  abstract retry(id: string, options?: RecoveryOptions): Promise<TaskRecord>;

  /**
   * Lets a stuck task go on as the code now is. Where that could repeat a commit or overrule a "no", it is refused unless
   * `force` is given, which waives only the risk that `stuck` names. For a task that has ended, tries the undos again that
   * were given up on.
   */
  abstract resume(id: string, options?: RecoveryOptions): Promise<TaskRecord>;

  /**
   * Cancels these tasks, lets their undos finish, and deletes them as retention would, with their files and all that
   * `retention.onRemove` removes. Gives their number. If it rejects, call it again for the rest. A task with a step
   * that could not be undone stays, and is named in a `ConflictException`, unless `force` is set.
   * Without `onRemove`, it refuses a task that has LangGraph checkpoints.
   */
  abstract erase(target: EraseTarget, options?: { force?: boolean }): Promise<number>;

  /** Not ready while the app is closing, the store or the queue is away, or tasks wake over a minute late. It never rejects. */
  abstract health(): Promise<A2aHealth>;
}

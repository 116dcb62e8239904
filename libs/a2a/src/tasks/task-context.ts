import type { Content } from '../content/content.js';
import type { Schema } from '../contracts/index.js';
import type { JsonObject, JsonValue } from '../wire/json.js';
import type { Message, Task } from '../wire/types.js';
import type { Assignee } from './assignees.js';
import type { Caller } from './caller.js';
import type { AnsweredBy } from './store.js';

/** Options of `TaskContext.ask`. */
export interface AskOptions {
  /** Names the question across runs. By default its content does. */
  key?: string;
  /** What is to be decided, as JSON, such as `{ orderId, cents }`. With it, a deploy may reword the question. */
  about?: unknown;
  /**
   * Whose answer counts. `'person'` is the caller's own claim that a person answered, and `'app'`
   * takes only `A2aTasks.answer`. Default: `'caller'`.
   */
  answeredBy?: AnsweredBy;
}

/** Why someone is told of a question. */
export type NoticeReason = 'assigned' | 'reminder' | 'escalated';

/** What the `notify` of an `assign` is given. It is called once for each person or group. */
export interface Notice extends StepRun {
  /** A person's id, or `{ group }`. */
  to: Assignee;
  reason: NoticeReason;
  /** The question's page, if there is a dashboard. In production it needs `publicUrl`. */
  readonly url: string | undefined;
}

/** Options of `TaskContext.assign`. */
export interface AssignOptions extends Omit<AskOptions, 'answeredBy'> {
  /** Who may answer, within the task's tenant. The task's owner never may. */
  to: Assignee | readonly Assignee[];
  /** The ids of people who may not, such as an earlier approver. */
  except?: string | readonly string[];
  /** Tells them, once the question can be answered. It is tried ten times, and its failure never fails the task. */
  notify?(this: void, notice: Notice): unknown;
  /** Calls `notify` again this often, until there is an answer. */
  remindEveryMs?: number;
  /** Adds these people, if there is no answer by then. */
  escalate?: { afterMs: number; to: Assignee | readonly Assignee[] };
}

/** What `TaskContext.assign` gives: the answer, who gave it, and when. */
export interface Decision<T> {
  answer: T;
  /** Who answered, as `identify` or `A2aTasks.answer` gave them. */
  by: Caller;
  at: Date;
}

/** Gives an `ask`, an `assign` or a `waitFor` a deadline. */
export interface Deadline {
  /** When this much time has passed, the call gives `undefined`. It overrides `retention.waitingMs`. */
  timeoutMs: number | undefined;
}

/** What a step's work is given. */
export interface StepRun {
  /** The same on every attempt and every run. Pass it to whatever must not happen twice. */
  idempotencyKey: string;
  /** Aborts when the attempt's time is up, or the run is over. */
  signal: AbortSignal;
}

/** Options of `TaskContext.step`. */
export interface StepOptions<T = unknown> {
  /** How often the work is tried. The last failure is recorded, so every later run gets it too. Default: 1. */
  attempts?: number;
  /** The pause after the first attempt. It doubles each time, up to an hour. Default: 1 s. */
  backoffMs?: number;
  /** Whether this error is worth another attempt. By default each is. */
  retryIf?(this: void, error: unknown): boolean;
  /** Fails an attempt that takes longer. */
  timeoutMs?: number;
  /** Takes the step back if the task ends any way but completed. It may run more than once, and has `timeoutMs` or else a minute. */
  undo?(this: void, result: T, undo: StepRun): unknown;
  /** The point of no return: once its work begins a caller cannot cancel, and unless it fails for certain no earlier step is undone. */
  commit?: boolean;
  /** The step is new above steps that waiting tasks have recorded. Those tasks do it in passing. */
  added?: boolean;
}

/** Options of `TaskContext.emit`. */
export interface EmitOptions {
  /** The artifact's id. By default the next of `data-0`, `file-0`, `text-0` and so on. */
  id?: string;
  /** The artifact's name for people. By default its id. */
  name?: string;
  /** Checks and strips the data. */
  schema?: Schema;
  /** Adds to the artifact instead of replacing it. */
  append?: boolean;
  /** Whether the artifact is now whole. By default it is, unless `append` is given. */
  lastChunk?: boolean;
}

/** The running task, as `@CurrentTask()` gives it to a handler. */
export abstract class TaskContext {
  /** The task's id, by which `A2aTasks` and callers know it. */
  abstract readonly id: string;
  /** The conversation that the task belongs to. */
  abstract readonly contextId: string;
  /** The task's owner, if it has one. Also set in a run that has no live request. */
  abstract readonly caller: Caller | undefined;
  /** The message that started the skill, as A2A 1.0 JSON whatever the caller spoke. */
  abstract readonly message: Message;
  /** The request's metadata. */
  abstract readonly metadata: JsonObject;
  /** The extensions on the card that the caller asked for. */
  abstract readonly extensions: string[];
  /**
   * Aborts when the run is over: a cancel, a time-out, a shutdown, a question or a wait. A disconnect ends no run,
   * except that a 2026 MCP client cancels by closing its call.
   */
  abstract readonly signal: AbortSignal;

  /** Publishes a working status. */
  abstract progress(content: Content): Promise<void>;

  /** Publishes an artifact beside `response`. */
  abstract emit(content: Content, options?: EmitOptions): Promise<void>;

  /** Asks for data, with a deadline: it gives `undefined` when the time is up. */
  abstract ask<T>(
    question: Content,
    schema: Schema<T>,
    options: AskOptions & Deadline,
  ): Promise<T | undefined>;
  /** Asks for text, with a deadline: it gives `undefined` when the time is up. */
  abstract ask(question: Content, options: AskOptions & Deadline): Promise<string | undefined>;
  /**
   * Asks the caller, and ends this run by throwing. When the answer comes, the handler runs again from
   * the top and this call returns it. Keep side effects in steps.
   *
   * @example
   * ```ts
   * const { approved } = await task.ask(`Refund ${cents} cents?`, Approval, { about: { orderId, cents } });
   * ```
   */
  abstract ask<T>(question: Content, schema: Schema<T>, options?: AskOptions): Promise<T>;
  /** Asks for text. This run ends, and a later one gets the answer, so keep side effects in steps. */
  abstract ask(question: Content, options?: AskOptions): Promise<string>;

  /** Asks named people for data, with a deadline: it gives `undefined` when the time is up. */
  abstract assign<T>(
    question: Content,
    schema: Schema<T>,
    options: AssignOptions & Deadline,
  ): Promise<Decision<T> | undefined>;
  /**
   * An `ask` that only named people can answer, on the dashboard or through `A2aTasks.answer` with `by`.
   *
   * @example
   * ```ts
   * const { answer, by } = await task.assign('Pay 900 €?', Approval, { to: { group: 'finance' } });
   * ```
   */
  abstract assign<T>(question: Content, schema: Schema<T>, options: AssignOptions): Promise<Decision<T>>;

  /**
   * Runs `work` and records its result or its error, which later runs get without running it.
   * A crash can fall between the work and its record, so pass `idempotencyKey` on.
   *
   * @example
   * ```ts
   * await task.step('hold', () => stock.reserve(order), { undo: (hold) => stock.release(hold) });
   * await task.step('pay', ({ idempotencyKey }) => bank.pay(order, idempotencyKey), { commit: true });
   * ```
   */
  abstract step<T>(
    name: string,
    work: (step: StepRun) => T | Promise<T>,
    options?: StepOptions<T>,
  ): Promise<T>;

  /**
   * Waits this long, or until this date. The run ends as it does for `ask`, and no process holds the task
   * meanwhile. The end is fixed when the sleep is first reached.
   */
  abstract sleep(name: string, msOrDate: number | Date): Promise<void>;

  /** Waits for an event that fits the schema, with a deadline: it gives `undefined` when the time is up. */
  abstract waitFor<T>(name: string, schema: Schema<T>, options: Deadline): Promise<T | undefined>;
  /** Waits for an event from `A2aTasks.notify`, and gives its data. `notify` refuses data that breaks the schema. */
  abstract waitFor<T>(name: string, schema: Schema<T>): Promise<T>;
  /** Waits for an event with any data, with a deadline: it gives `undefined` when the time is up. */
  abstract waitFor(name: string, schema: undefined, options: Deadline): Promise<JsonValue | undefined>;
  /** Waits for an event with any data, with a deadline: it gives `undefined` when the time is up. */
  abstract waitFor(name: string, options: Deadline): Promise<JsonValue | undefined>;
  /** Waits for an event from `A2aTasks.notify`, and gives its data. One that came earlier is kept for it. */
  abstract waitFor(name: string): Promise<JsonValue>;

  /** This caller's last turns in this context (100 by default), oldest first, with results as agent turns. Other tasks add at most 32 MiB. */
  abstract conversation(options?: { limit?: number }): Promise<Message[]>;

  /** The tasks in the message's `referenceTaskIds` that this caller may read. */
  abstract referencedTasks(): Promise<Task[]>;
}

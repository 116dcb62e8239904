import type { Content } from '../content/content.js';
import type { Schema } from '../contracts/index.js';
import type { JsonObject } from '../wire/json.js';
import type { Message, Task } from '../wire/types.js';
import type { Caller } from './caller.js';

/** Options of `TaskContext.ask`. */
export interface AskOptions {
  /** Names the question across runs. By default its content does. */
  key?: string;
  /**
   * Whose answer counts. `'person'` is the caller's own claim that a person answered, and `'app'`
   * takes only `A2aTasks.answer`. Default: `'caller'`.
   */
  answeredBy?: 'caller' | 'person' | 'app';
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
  abstract readonly id: string;
  abstract readonly contextId: string;
  /** The task's owner, if it has one. Also set in a run that has no live request. */
  abstract readonly caller: Caller | undefined;
  /** The message that started the skill, as A2A 1.0 JSON whatever the caller spoke. */
  abstract readonly message: Message;
  /** The request's metadata. */
  abstract readonly metadata: JsonObject;
  /** The extensions on the card that the caller asked for. */
  abstract readonly extensions: string[];
  /** Aborts when the run is over: a cancel, a time-out, a shutdown or a question. Never on a disconnect. */
  abstract readonly signal: AbortSignal;

  /** Publishes a working status. */
  abstract progress(content: Content): Promise<void>;

  /** Publishes an artifact beside `response`. */
  abstract emit(content: Content, options?: EmitOptions): Promise<void>;

  /**
   * Asks the caller, and ends this run by throwing. When the answer comes, the handler runs again from
   * the top and this call returns it. Keep side effects in steps.
   */
  abstract ask<T>(question: Content, schema: Schema<T>, options?: AskOptions): Promise<T>;
  abstract ask(question: Content, options?: AskOptions): Promise<string>;

  /**
   * Runs `work` and stores its result, which later runs get without running it. The result goes through
   * JSON. A crash can fall between the work and its record, so pass `idempotencyKey` on.
   */
  abstract step<T>(name: string, work: (step: { idempotencyKey: string }) => T | Promise<T>): Promise<T>;

  /** This caller's last turns in this context (100 by default), oldest first, with results as agent turns. */
  abstract conversation(options?: { limit?: number }): Promise<Message[]>;

  /** The tasks in the message's `referenceTaskIds` that this caller may read. */
  abstract referencedTasks(): Promise<Task[]>;
}

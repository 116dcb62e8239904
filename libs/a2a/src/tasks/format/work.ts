import type { JsonValue } from '../../wire/json.js';
import type { TaskState } from '../../wire/types.js';

// What a handler has done and waits for. Times are milliseconds since 1970, and `keys.ts` makes the keys.

/** A task on another agent that works for one of ours. */
export interface ChildTask {
  /** The name of the client that can reach it. */
  peer: string;
  taskId: string;
}

/** Enough of a status to know it again. */
export interface StatusMark {
  state: TaskState;
  timestamp?: string;
  messageId?: string;
}

/** A child whose news a task waits for. */
export interface WatchedChild extends ChildTask {
  /** Its question, which is no news. */
  seen?: StatusMark;
}

/** What a step's work threw. */
export interface StepFailure {
  name: string;
  message: string;
  data?: JsonValue;
  /** Of an `HttpException`, whose response is the `data`. */
  httpStatus?: number;
}

/** One thing that a run could not go past: a `sleep`, a `waitFor`, a step's pause between attempts, or a child. */
export interface Wait {
  kind: 'sleep' | 'event' | 'retry' | 'child';
  key: string;
  name: string;
  until?: number;
  child?: WatchedChild;
}

export interface StepEntry {
  type: 'step';
  key: string;
  result?: JsonValue;
  startedAt?: number;
  at?: number;
}

/** It is no `step`, which a reader that does not know of failures would take for a success. */
export interface StepFailedEntry {
  type: 'step-failed';
  key: string;
  failure: StepFailure;
  startedAt: number;
  at: number;
  /** When the next attempt is due. */
  retryAt?: number;
  /** Later runs get this failure. With neither this nor `retryAt`, they do the work again. */
  kept?: boolean;
  /** The work was given up on, so it may have had its effect. */
  cutShort?: boolean;
}

export type WorkEntry =
  | StepEntry
  | StepFailedEntry
  /** A step that has an undo is about to do its work. */
  | { type: 'step-begun'; key: string; at: number }
  /** A new step is about to do its work, perhaps because of a failure or a time-out before this entry. */
  | { type: 'went-on' }
  /** One attempt to undo a step, or the reason why there can be none. */
  | { type: 'undo'; key: string; state: 'pending' | 'done' | 'failed' | 'unknown' }
  | { type: 'child'; child: ChildTask; open: boolean }
  /** A `sleep` or a `waitFor` was reached for the first time, which fixes its end. */
  | { type: 'wait'; key: string; at: number; until?: number }
  /** With the task's event of this index, or else because its time was up. */
  | { type: 'wait-over'; key: string; event?: number }
  /** The one entry that may come from outside while a run holds the task. */
  | { type: 'event'; name: string; data?: JsonValue; at: number }
  /** The event of this index broke the schema of the `waitFor` that came to it. */
  | { type: 'event-skipped'; event: number }
  /** The run has ended, and the task is still working. */
  | { type: 'suspended'; waits: Wait[] }
  /** A run follows. `id` is random, so that two processes do not write the same entry. */
  | { type: 'resumed'; id: string; at: number }
  /** The open `ask` is over with no answer: its time was up, or its child went on. */
  | { type: 'unanswered' }
  /** The run was stopped by a shutdown, and not by a crash. */
  | { type: 'handed-over' }
  | { type: 'restart' };

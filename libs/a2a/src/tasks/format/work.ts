import type { JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { TaskState } from '../../wire/types.js';

// What a handler has done and waits for. Times are milliseconds since 1970, and `keys.ts` makes the keys.

/** `'child'` is a message to another agent, or the wait for what comes of it. */
export type OperationKind = 'step' | 'question' | 'sleep' | 'event' | 'child';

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
  /** Only the child's own app can answer that question. */
  isForApp?: boolean;
}

/** An operation's part in a call to another agent. The child's id is known once the first message has arrived. */
export interface CallPart extends Partial<ChildTask> {
  role: 'call' | 'wait for' | 'answer';
}

/** JSON as it is, any other value in the text of `devalue`, and `undefined` as neither. */
export interface StoredValue {
  value?: JsonValue;
  encoded?: string;
}

/** What a step's work threw. The value is an object of its fields. */
export interface StoredError extends StoredValue {
  name: string;
  message: string;
  /** Its class and that one's ancestors. Those of JavaScript, Nest and this library start with `#`. */
  lineage?: string[];
}

/** What came of an operation. */
export interface Outcome extends StoredValue {
  error?: StoredError;
  /** The work is done, but its result could not be stored, for this reason. */
  unstorable?: string;
  /** The index of the event that a `waitFor` took. */
  event?: number;
  /** The event's fields that its schema declared. */
  fields?: string[];
  /** A wait's time was up, or a child did not complete. */
  failed?: boolean;
  /** The step, or the child, seems to have changed something. */
  changes?: boolean;
  /** The work returned, though the request that was to have its effect had broken down. */
  brokeDown?: boolean;
  /** A further attempt of the step around it does not do it again. */
  stands?: boolean;
}

interface AboutOperation {
  key: string;
  kind: OperationKind;
  /** The position of the latest outcome when it began. By default, of the latest before this entry. */
  after?: number;
  /** It was done in the midst of a replay, so its outcome belongs directly after that one. */
  inPassing?: boolean;
  call?: CallPart;
  /** Whether a step's work may use its idempotency key. Not stored with a success, nor for the library's own steps. */
  takesKey?: boolean;
  /** A digest of that function's source text, stored as `takesKey` is. */
  code?: string;
  /** It is a model's tool call, or a step of one, that is known to change something. Nothing undoes it. */
  acts?: boolean;
  /** For one in a branch within another: the id of the outermost. */
  forkOf?: string;
}

/** An operation has begun. A step that is over within a moment, and needs no such notice, has only its end. */
export interface BegunEntry extends AboutOperation {
  type: 'begun';
  at?: number;
  /** When a wait ends at the latest. */
  until?: number;
  /** `false`, for a step that is over, says that the handler no longer gives it one. */
  undo?: boolean;
  commit?: boolean;
  /** The `waitFor` has a schema. */
  checked?: boolean;
  /** No run has to come to it. */
  dropped?: boolean;
}

/** An operation, or with `retryAt` one attempt of a step, has ended. */
export interface EndedEntry extends AboutOperation, Outcome {
  type: 'ended';
  startedAt?: number;
  at?: number;
  retryAt?: number;
  /** The work failed, but may have had its effect. */
  uncertain?: boolean;
  /** The run was over before the work was, so this is no outcome. */
  interrupted?: boolean;
}

export type UndoState = 'pending' | 'done' | 'failed' | 'unknown';

/** An attempt at one call of an assignment's `notify` has begun or ended. With no `retryAt`, no other follows. */
export interface NoticeEntry {
  type: 'notice';
  id: string;
  attempts: number;
  sent?: boolean;
  error?: string;
  retryAt?: number;
}

/** Whether the entry may come from outside while a run holds the task: it means the same wherever it stands in the log. */
export function isFromOutside({ type }: { type: string }): boolean {
  return type === 'event' || type === 'notice';
}

export type WorkEntry =
  | BegunEntry
  | NoticeEntry
  | EndedEntry
  /** Later runs need not come to these operations, and the task does not wait for them. Their outcomes stand. A new commit or call could be one of `mayRepeat`. */
  | { type: 'dropped'; keys: string[]; mayRepeat?: string[] }
  /** These operations are to be done again. Those in `owners` get new idempotency keys, made from that text. */
  | { type: 'reopened'; keys: string[]; owners?: Record<string, string>; inPassing?: string[] }
  /** One attempt to undo a step, or the reason why there can be none. `again` starts the attempts afresh. */
  | { type: 'undo'; key: string; state: UndoState; reason?: string; retryAt?: number; again?: boolean }
  /**
   * A child has begun or is over. It is `abandoned` if it was canceled, or failed, after its parent had ended.
   * With `mayBeDone`, the parent has ended without it, and it leaves work that no undo takes back.
   */
  | { type: 'child'; child: ChildTask; open: boolean; abandoned?: boolean; mayBeDone?: boolean }
  /** What the app has given the task with `A2aTasks.notify`. */
  | { type: 'event'; name: string; data?: JsonValue; at: number }
  /** The event of this index broke the schema of the `waitFor` that came to it. */
  | { type: 'event-skipped'; event: number; problems?: Problem[] }
  /** What one mebibyte of a file that came by URL held when it was first read. `url` is a digest of the URL and the place. */
  | { type: 'file'; url: string; sha256: string }
  /**
   * The run has ended at its open operations. `children` are those that they newly watch, by key. The handler
   * has `published` this many chunks and artifacts outside its steps, or -1 if some came in no fixed order.
   */
  | { type: 'suspended'; at?: number; children?: Record<string, WatchedChild>; published?: number }
  /** A branch came to an operation after its run had ended. Later runs give their branches this long. */
  | { type: 'straggler'; lingerMs: number }
  /** The run could not get back to where the last one stopped. `risks` name what could be paid twice or against a "no". */
  | { type: 'stuck'; message: string; at: number; risks?: string[] }
  /** A run follows. `id` is random, so that two processes do not write the same entry. */
  | { type: 'resumed'; id: string; at: number; asCodeIs?: boolean }
  /** An operator has let the task go on, though a deploy has changed the fields, or moved or removed the operations, with these names. */
  | { type: 'waived'; names: string[] }
  /** The open `ask` is over with no answer: its time was up, or its child went on. */
  | { type: 'unanswered' }
  /** The open question's escalation is done. */
  | { type: 'escalated'; at: number }
  /** The run was stopped by a shutdown, and not by a crash. */
  | { type: 'handed-over' }
  | { type: 'restart' };

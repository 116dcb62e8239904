import type { Content } from '../../content/content.js';
import type { A2aError } from '../../wire/errors.js';
import type { TaskState } from '../../wire/types.js';
import type { StatusEntry, TaskError } from '../format/index.js';

/** What came of a handler. */
export type Outcome =
  | { kind: 'completed'; streamed: boolean; resultInStatus: boolean }
  /** Failed, rejected or canceled. `refusal` is for a request that can still be turned down as a whole. */
  | { kind: 'ended'; state: TaskState; content: Content | undefined; error?: TaskError; refusal?: A2aError }
  /** `question` is called last, when the run's steps have finished and its output has gone out. */
  | { kind: 'asking'; question(): StatusEntry | Promise<StatusEntry> }
  /** Every branch waits for a time, an event or a child. */
  | { kind: 'suspended' };

/** What ends a run from outside, at once. */
export type Interruption =
  | { kind: 'failed'; reason: string; error?: TaskError }
  /** What it has done is stored, and another run takes over. */
  | { kind: 'handed-over'; reason: string }
  /** It writes nothing more. */
  | { kind: 'lost'; reason: string };

export interface RunResult {
  /** Whether the entry that ends the run is in the store. */
  stored: boolean;
  refusal?: A2aError;
}

/** Whether another run follows. */
export function waits({ kind }: Outcome | Interruption): boolean {
  return kind === 'asking' || kind === 'suspended';
}

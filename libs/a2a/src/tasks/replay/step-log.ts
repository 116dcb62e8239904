import type { JsonValue } from '../../wire/json.js';
import type { StepFailure, WorkEntry } from '../format/index.js';

/** All that the log says of one step. */
export interface StepLog {
  key: string;
  state: 'running' | 'retrying' | 'done' | 'failed';
  /** The place in the log of the result or the failure that later runs get. Without one, they do the work. */
  position?: number;
  result?: JsonValue;
  failure?: StepFailure;
  attempts: number;
  /** How many of them failed, and were followed by another. */
  retries?: number;
  startedAt?: number;
  endedAt?: number;
  retryAt?: number;
  /** An attempt may have had an effect, though there is no result. */
  cutShort?: boolean;
  /** That was so before the last attempt began, whose failure says nothing of an earlier one. */
  wasCutShort?: boolean;
  /** Present if it has an undo. */
  undo?: { state: 'pending' | 'done' | 'failed' | 'unknown'; attempts: number };
}

type EntryOfStep = Extract<WorkEntry, { type: 'step' | 'step-failed' | 'step-begun' | 'undo' }>;

export function applyToStep(step: StepLog, entry: EntryOfStep, position: number): void {
  if (entry.type === 'undo') {
    step.undo = { state: entry.state, attempts: (step.undo?.attempts ?? 0) + 1 };
    return;
  }
  if (entry.type === 'step-begun') {
    step.undo ??= { state: 'pending', attempts: 0 };
    // A new version of the handler may give an undo to a step that is over.
    if (step.position !== undefined) return;
    step.startedAt ??= entry.at;
    Object.assign(step, { state: 'running', wasCutShort: step.cutShort, cutShort: true });
    return;
  }
  step.attempts += 1;
  step.startedAt ??= entry.startedAt;
  step.endedAt = entry.at;
  if (entry.type === 'step') {
    // It may have been given up on, and have finished after all.
    step.undo &&= { state: 'pending', attempts: 0 };
    Object.assign(step, {
      state: 'done',
      position,
      result: entry.result,
      failure: undefined,
      cutShort: false,
    });
    return;
  }
  const { failure, retryAt, kept } = entry;
  const cutShort = entry.cutShort || step.wasCutShort;
  Object.assign(step, { state: retryAt === undefined ? 'failed' : 'retrying', failure, retryAt, cutShort });
  if (retryAt !== undefined) step.retries = (step.retries ?? 0) + 1;
  if (kept) step.position = position;
}

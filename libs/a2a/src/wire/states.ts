import type { TaskState } from './types.js';

export const ACTIVE_STATES: readonly TaskState[] = ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING'];

export const WAITING_STATES: readonly TaskState[] = ['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'];

export const FINAL_STATES: readonly TaskState[] = [
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_REJECTED',
];

/** Submitted or working. A task that sleeps is working too. */
export function isActive(state: TaskState): boolean {
  return state === 'TASK_STATE_WORKING' || state === 'TASK_STATE_SUBMITTED';
}

/** Input-required or auth-required: stopped until someone answers. */
export function isWaiting(state: TaskState): boolean {
  return state === 'TASK_STATE_INPUT_REQUIRED' || state === 'TASK_STATE_AUTH_REQUIRED';
}

/** Completed, failed, canceled or rejected: over for good. */
export function isFinal(state: TaskState): boolean {
  return !isActive(state) && !isWaiting(state);
}

/** The state as people say it: `input-required`. */
export function stateInWords(state: TaskState): string {
  return state.slice('TASK_STATE_'.length).toLowerCase().replaceAll('_', '-');
}

/** In the order of their protobuf numbers, from 1. */
export const STATES: readonly TaskState[] = [
  'TASK_STATE_SUBMITTED',
  'TASK_STATE_WORKING',
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_INPUT_REQUIRED',
  'TASK_STATE_REJECTED',
  'TASK_STATE_AUTH_REQUIRED',
];

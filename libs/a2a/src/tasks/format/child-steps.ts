import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import type { JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import { isWaiting } from '../../wire/states.js';
import type { SendResponse, TaskEvent, TaskState } from '../../wire/types.js';

// A call to another agent is stored as steps: one sends a message, and the next waits for what comes of it.
// Those after the first are named by the first message's id, which tells identical calls apart.

/** The result of a step that sends a message. */
export type SentMessage =
  { messageId: string; response: TaskEvent; failure?: undefined } | { failure: SendFailure; summary: string };

/** Why a message that may have arrived brought no response. */
export interface SendFailure {
  reason: string;
  state?: TaskState;
  taskId?: string;
  text?: string;
  data?: JsonValue;
  errors?: Problem[];
  httpStatus?: number;
  code?: number;
}

/** The result of a step that waits for the child. */
export interface ChildOutcome {
  outcome: SendResponse;
  /** The name on the child's card. */
  agentName: string;
}

/** The name of a call's first step. `identity` is the call's `key`, or a `childDigest` of what it sends. */
export function callStepName(peer: string, skillId: string | undefined, identity: string): string {
  return `a2a:call ${JSON.stringify([peer, skillId ?? '', identity])}`;
}

/** The names of a call's later steps, and the key of a question that it passes up. */
export function turnStepName(kind: 'outcome' | 'question' | 'answer', callId: string, turn: number): string {
  return `a2a:${kind} ${callId} ${turn}`;
}

/** Which of a call's steps has this name, if any. `of` is the agent's name for the first, else the call's id. */
export function readChildStep(name: string): { kind: string; of: string } | undefined {
  const [, peer] = /^a2a:call \[("(?:[^"\\]|\\.)*"),/.exec(name) ?? [];
  if (peer) return { kind: 'call', of: JSON.parse(peer) as string };
  const [, kind, callId] = /^a2a:(outcome|answer) (\w+) \d+$/.exec(name) ?? [];
  return kind && callId ? { kind, of: callId } : undefined;
}

/** Whether the step of this name only goes on with a call that has begun. */
export function continuesCall(name: string): boolean {
  return (readChildStep(name)?.kind ?? 'call') !== 'call';
}

/** How a call ended, if the step of this name and result is its last. */
export function endOfCall(name: string, result: JsonValue | undefined): 'completed' | 'failed' | undefined {
  const kind = readChildStep(name)?.kind;
  if (kind === 'call') return (result as unknown as SentMessage).failure && 'failed';
  if (kind !== 'outcome') return undefined;
  const state = (result as unknown as ChildOutcome).outcome.task?.status.state ?? 'TASK_STATE_COMPLETED';
  if (state === 'TASK_STATE_COMPLETED') return 'completed';
  return isWaiting(state) ? undefined : 'failed';
}

export function childDigest(value: unknown): string {
  return createHash('sha256')
    .update(stringify(value) ?? '')
    .digest('hex')
    .slice(0, 32);
}

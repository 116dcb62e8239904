// What the dashboard's routes give its page. The page bundles this file, so it imports nothing of Node's.
import type { AnsweredBy } from '../tasks/store.js';
import type { JsonObject, JsonValue } from '../wire/json.js';
import type { Problem } from '../wire/problem.js';
import type { Artifact, Part, TaskState } from '../wire/types.js';

/** Every call has this header, which no link or form can add. */
export const DASHBOARD_HEADER = 'a2a-dashboard';

export interface Overview {
  operatorId?: string;
  agents: { id: string; name: string; skills: { id: string; name: string }[] }[];
  health: { ready: boolean; reason?: string };
  /** How many tasks wait for the app, counted no further than a page. */
  inbox: { count: number; hasMore: boolean };
}

export interface TaskRow {
  id: string;
  agentId: string;
  skillId?: string;
  callerId?: string;
  state: TaskState;
  updatedAt: string;
  /** Who has to answer, while the task asks. */
  answeredBy?: AnsweredBy;
  /** It is working, but nothing runs until its time or its event comes. */
  isAsleep?: boolean;
  /** The start of its question, or of why it failed. */
  note?: string;
}

export interface TaskRows {
  rows: TaskRow[];
  /** Absent on the last page. */
  cursor?: string;
}

export interface StepView {
  name: string;
  state: 'running' | 'retrying' | 'done' | 'failed';
  attempts: number;
  error?: string;
  undo?: 'pending' | 'done' | 'failed' | 'unknown';
}

/** One entry of a task's timeline. */
export type Happening = { at?: string } & (
  | {
      kind: 'status';
      state: TaskState;
      parts: Part[];
      answeredBy?: TaskRow['answeredBy'];
      problems?: Problem[];
    }
  /** Its files come without their bytes. */
  | { kind: 'message'; parts: Part[] }
  /** The task began, from where a failed one had got to. */
  | { kind: 'retry' }
  | { kind: 'event'; name: string; parts: Part[] }
  /** The question was closed with no answer. */
  | { kind: 'unanswered' }
  | { kind: 'step'; step: StepView }
  | { kind: 'action'; action: 'answered' | 'canceled' | 'retried' | 'resumed'; by?: string; parts?: Part[] }
);

export interface TaskDetail extends TaskRow {
  /** Changes whenever anything else here does. */
  version: number;
  /** The input as it stands, with any corrections, and its data as the skill gets it. */
  request: Part[];
  /** Whether a router read that data out of the caller's words. */
  understood: boolean;
  question?: { id: string; prompt: Part[]; schema?: JsonObject };
  waitingFor: { kind: string; name?: string; until?: string }[];
  artifacts: Artifact[];
  error?: { id?: string; name: string; message: string; step?: string };
  retryOf?: string;
  retriedAs?: string;
  timeline: Happening[];
  /** How many earlier reports of progress the timeline leaves out. */
  leftOut: number;
}

export type AnswerBody = { questionId: string } & ({ data: JsonValue } | { text: string });

export interface Failure {
  message: string;
  problems?: Problem[];
}

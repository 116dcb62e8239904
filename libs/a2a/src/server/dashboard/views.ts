// What the dashboard's routes give its page. The page bundles this file, so it imports nothing of Node's.
import type { AnsweredBy, Attention } from '../../tasks/store.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Artifact, Part, TaskState } from '../../wire/types.js';

/** Every call has this header, which no link or form can add. */
export const DASHBOARD_HEADER = 'a2a-dashboard';

/** What an operator can do to a task. `undo` tries again the undos that were given up on. */
export const ACTIONS = ['cancel', 'retry', 'resume', 'undo', 'dismiss'] as const;
export type Action = (typeof ACTIONS)[number];

/** Counted no further than a page. */
export interface Count {
  count: number;
  hasMore: boolean;
  firstId?: string;
}

export interface Overview {
  viewer: { id?: string; tenant?: string; isOperator: boolean };
  agents: { id: string; name: string; skills: { id: string; name: string }[] }[];
  health: { ready: boolean; reason?: string };
  inbox: Count;
  attention: Count;
}

export interface TaskRow {
  id: string;
  agentId: string;
  skillId?: string;
  callerId?: string;
  tenant?: string;
  state: TaskState;
  updatedAt: string;
  /** Who has to answer, while the task asks. */
  answeredBy?: AnsweredBy;
  attention?: Attention;
  /** It is working, but nothing runs until its time or its event comes. */
  isAsleep?: boolean;
  /** The start of its request. */
  summary: { name?: string; value: string }[];
  /** The start of its question, or of what went wrong. */
  note?: string;
  /** The deadline of its question. */
  until?: string;
}

export interface TaskRows {
  rows: TaskRow[];
  /** The cursors to send as `after` and as `before`, where there is such a page. */
  next?: string;
  previous?: string;
}

export interface StepView {
  name: string;
  state: 'running' | 'retrying' | 'done' | 'failed';
  attempts: number;
  error?: string;
  undo?: 'pending' | 'done' | 'failed' | 'unknown';
  undoError?: string;
}

/** One entry of a task's timeline. */
export type TimelineItem = { at?: string } & (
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
  /** An event that came early broke the schema of its wait. */
  | { kind: 'skipped'; name: string; problems: Problem[] }
  | { kind: 'escalated' }
  /** The question was closed with no answer. */
  | { kind: 'unanswered' }
  | { kind: 'step'; step: StepView }
  | {
      kind: 'action';
      action: 'answered' | 'canceled' | 'retried' | 'resumed' | 'dismissed';
      by?: string;
      parts?: Part[];
    }
);

/** What can be done to a task, with the names of the steps that it would concern. */
export interface Offers {
  /** Goes back with an action, which is refused if the task is no longer as it was shown. */
  shown: string;
  cancel?: {
    kept: string[];
    undone: string[];
    isCommitted: boolean;
    hasChildren: boolean;
    isRunning: boolean;
  };
  retry?: { again: string[]; kept: string[]; refusal?: { message: string; force: boolean } };
  /** The task's version of its skill is no longer served, so no retry or resume can run it. */
  isRemoved: boolean;
  resume?: { force: boolean };
  undo: boolean;
  dismiss: boolean;
}

export interface QuestionView {
  id: string;
  prompt: Part[];
  schema?: JsonObject;
  /** Why the viewer cannot answer it. */
  refusal?: string;
  /** Whom it is assigned to, and who is added when. */
  to?: string[];
  escalation?: { at: string; to: string[] };
  notifyError?: string;
}

export type SkillOfTask = Pick<TaskRow, 'agentId' | 'skillId'>;

export interface TaskDetail extends TaskRow {
  /** Changes whenever anything else here does. */
  version: number;
  /** The input as it stands, with any corrections, and its data as the skill gets it. */
  request: Part[];
  /** Whether a router read that data out of the caller's words. */
  understood: boolean;
  question?: QuestionView;
  waitingFor: { kind: string; name?: string; until?: string }[];
  artifacts: Artifact[];
  error?: { id?: string; name: string; message: string; step?: string };
  stuck?: { message: string; since: string };
  notUndone: { name: string; reason: string; canRepeat: boolean }[];
  /** Only an operator has any. */
  offers?: Offers;
  parent?: SkillOfTask & { id: string };
  /** Those that are `here` have a page that the viewer may open. */
  children: { id: string; peer: string; here?: SkillOfTask }[];
  retryOf?: string;
  retriedAs?: string;
  timeline: TimelineItem[];
  /** How many earlier reports of progress the timeline leaves out. */
  leftOut: number;
}

export type AnswerBody = { questionId: string } & ({ data: JsonValue } | { text: string });

export interface ErrorBody {
  message: string;
  problems?: Problem[];
}

import { isDeepStrictEqual } from 'node:util';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message, Part } from '../../wire/types.js';
import type { Assignee, Audience } from '../assignees.js';
import type { Caller } from '../caller.js';
import type { SkillRef } from '../store.js';
import type { WatchedChild } from './work.js';

/** What a later run needs to know of the request that brought a message. */
export interface RequestNotes {
  agentUrl?: string;
  metadata?: JsonObject;
  extensions?: string[];
  acceptedOutputModes?: string[];
  /** The referenced tasks that the caller was allowed to read. */
  references?: string[];
  trace?: Record<string, string>;
  had?: RequestNames;
}

/** The names of what a live request had, and never the values. It is empty for a task that the app started. */
export interface RequestNames {
  /** The fields of `request.user`. */
  user?: string[];
  /** Those of them that were the caller's id, with their types. */
  ids?: Record<string, 'string' | 'number'>;
  /** The paths of those within them that the stored caller lacks. */
  inner?: string[][];
  headers?: string[];
  query?: string[];
  properties?: string[];
  /** The keys in the context of nestjs-cls. */
  cls?: string[];
}

/** Whom an `assign` has asked, and when it does more about that. */
export interface Assignment extends Audience {
  /** When it was first asked. Reminders count from here. */
  since: number;
  remindEveryMs?: number;
  /** These people are added once it is `done`. */
  escalation?: { at: number; to: Assignee[]; done?: boolean };
  /** It has a `notify`. */
  notifies?: boolean;
}

/** Who in the app gave an answer, and when. */
export interface Answerer {
  by: Caller;
  at: number;
}

/** What a waiting task waits for. */
export interface Question {
  /** A skill's name, valid input, a yes to input that a router read, the answer to an `ask`, or authentication. */
  kind: 'skill' | 'input' | 'confirm' | 'ask' | 'auth';
  /** Unique in the task, and the same while the question is repeated. */
  id: string;
  prompt: Part[];
  schema?: JsonObject;
  /** It asks only for secrets, so its answer corrects nothing. */
  forSecrets?: boolean;
  /** Whose secrets those are: of these fields of the input, and of the answers to the questions with these keys. */
  inputFields?: string[];
  answerKeys?: string[];
  /** How the handler knows an `ask` again, and what it asked. */
  key?: string;
  digest?: string;
  /** What is to be decided, by which the `ask` is known whatever its words. */
  about?: JsonValue;
  answeredBy?: 'person' | 'app';
  /** A child's `answer_from`, where it is not `person`. Only the child can judge who may answer. */
  answerFrom?: string;
  askedBy?: string;
  /** Any parts answer it, where otherwise text is needed. */
  open?: boolean;
  /** When the `ask` gives up. */
  until?: number;
  /** The child whose question this is. */
  child?: WatchedChild;
  assignment?: Assignment;
}

/** Whether an answer to one is as good for the other. */
export function isSameQuestion(one: Question, other: Question): boolean {
  const subject = ({ digest, about, child }: Question): unknown => [digest, about, child?.taskId];
  return one.id === other.id || isDeepStrictEqual(subject(one), subject(other));
}

/** A route's `params`, `query`, `body` and input `headers` as its middleware and guards left them, for a run that has no request. */
export interface GuardedEntry {
  type: 'guarded';
  /** The digest of the data that they were made from. */
  of: string;
  request: JsonObject;
}

/** The entries that a message leads to. */
export type MessageEntry =
  | GuardedEntry
  | { type: 'assigned'; skill: SkillRef | null; caller?: Caller }
  /** With `input`, its parts replace those of their kinds in the skill's input. */
  | { type: 'message'; message: Message; request: RequestNotes; input?: boolean }
  /** The data that was picked from the input: that of the `part` at this index, or else `value`, or none. Its schema declared these `fields`. */
  | { type: 'data'; part?: number; value?: JsonValue; fields?: string[] }
  /** What a router read. With `unconfirmed` it is the skill's data, on which no handler may run yet. */
  | { type: 'understood'; value?: JsonValue; unconfirmed?: boolean; fields?: string[] }
  /** What defaults such as `randomUUID()` gave to the input, answer or event with this digest. */
  | { type: 'generated'; of: string; values: JsonObject }
  /** The last message answers the open `ask`. */
  | { type: 'answer'; data?: JsonValue; fields?: string[] };

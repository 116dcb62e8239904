import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import type { Committed } from '../scheduler/index.js';
import type { Question, RequestNames, RequestNotes } from '../format/index.js';
import type { Runnable } from '../workflow/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskWrite } from '../store.js';
import type { Draft } from './draft.js';

/** A message, and all that depends on how it came: over a protocol, or from the app itself. */
export interface Sender {
  readonly from: 'caller' | 'app';
  readonly message: Message;
  /** Set where the sender streams the task, and so needs a snapshot to begin with. */
  readonly stream?: { historyLength?: number };
  notes(): RequestNotes | Promise<RequestNotes>;
  /** Throws unless the sender may give the skill this input. Nothing is stored before it has agreed. */
  admit(skill: Runnable, data: JsonValue | undefined): Admitted | Promise<Admitted>;
  /** What the message says to "which skill?". */
  chooseSkill(): Promise<SkillChoice>;
  /** Has the agent's router read data from words. `undefined` where it reads none, or there is none. */
  extract?(fold: TaskFold, words: ExtractRequest): Promise<JsonValue | undefined>;
  /** Decides what else is stored with the draft, and calls `commit` once. */
  store(draft: Draft, commit: Commit): Promise<Committed>;
}

export type Commit = (extras?: Pick<TaskWrite, 'messageKey' | 'webhook'>) => Promise<Committed>;

export interface Admitted {
  /** What a route's guards have made of the input, if they have changed it. */
  changedInput?: JsonObject;
  had?: RequestNames;
  caller: Caller | undefined;
  /** The live request, for the run that the message starts. */
  admission?: unknown;
}

/** The skill for a message, or else the question that asks for one. */
export type SkillChoice =
  | ChosenSkill
  | {
      skill: undefined;
      caller: Caller | undefined;
      question(id: string): Question;
      problem?: string;
      /** Of all the skills that it may turn out to be for. */
      secretNames: string[];
    };

export interface ChosenSkill {
  skill: Runnable;
  /** With `'name'`, the message says which skill it wants, and has no input but `data` and its files. */
  by: 'rule' | 'name' | 'prose' | 'router' | 'default';
  /** The input that was found along with the skill. */
  data?: JsonValue;
}

/** Words that came where data was expected. */
export interface ExtractRequest {
  message: Message;
  /** The JSON Schema that the data has to fit. */
  schema: JsonObject;
  /** The words of the question that the message answers, if it answers one. */
  question?: string;
  /** The input so far, which the message corrects. The result replaces it, so it has to keep what still holds. */
  previous?: JsonValue;
}

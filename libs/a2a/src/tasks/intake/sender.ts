import { A2aError } from '../../wire/errors.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import type { Committed } from '../scheduler/index.js';
import type { Question, RequestNames, RequestNotes } from '../format/index.js';
import type { Objection } from '../questions/index.js';
import type { Runnable } from '../workflow/index.js';
import type { TaskFold, TaskWriter } from '../state/index.js';
import type { TaskWrite } from '../store.js';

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
  extract?(fold: TaskFold, words: Words): Promise<JsonValue | undefined>;
  /** Decides what else is stored with the draft, and calls `commit` once. */
  store(draft: FinishedDraft, commit: Commit): Promise<Committed>;
}

/** A task as the message would leave it. */
export interface FinishedDraft {
  readonly fold: TaskFold;
  readonly writer: TaskWriter;
  /** Whether the task had an owner before this message. */
  readonly wasOwned: boolean;
  /** Why the message is no valid input or answer. */
  readonly objection: Objection | undefined;
  /** The version with the message in it, before the status that it leads to. */
  readonly receivedAt: number;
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
export interface Words {
  message: Message;
  schema: JsonObject;
  question?: string;
  previous?: JsonValue;
}

/** The router has thrown. A task that waits asks again, and any other message is refused for now. */
export class RouterFailure extends A2aError {
  constructor(readonly errorId: string) {
    super('Unavailable', `The agent could not read the message just now (error id ${errorId}). Try again.`);
  }
}

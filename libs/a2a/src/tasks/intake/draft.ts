import { isDeepStrictEqual } from 'node:util';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import type { Message, Part } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import {
  digest,
  statusEntry,
  type Entry,
  type Question,
  type RequestNames,
  type RequestNotes,
  type StatusEntry,
} from '../format/index.js';
import { questionEntry, type Objection } from '../questions/index.js';
import { openingOf, type Opening } from '../reading/index.js';
import { secretNamesOf, Secrets, strayParts } from '../secrets/index.js';
import type { Runnable, RunStart } from '../workflow/index.js';
import { TaskWriter, type TaskFold } from '../state/index.js';
import type { SkillRef, TaskWrite } from '../store.js';
import type { Committed } from '../scheduler/index.js';
import { taskTooLarge } from './refusals.js';

/** A message, and all that depends on how it came: over a protocol, or from the app itself. */
export interface Sender {
  readonly from: 'caller' | 'app';
  readonly message: Message;
  /** Set where the sender streams the task, and so needs a snapshot to begin with. */
  readonly stream?: { historyLength?: number };
  /** Of an answer: its fields that the code takes now, where that has changed since the question was put. */
  readonly fields?: string[];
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

/** What a message does to a task that has its skill, and waits on one kind of question. */
export interface WaitRules {
  /** Works the draft's message into it, and ends the draft. */
  take(draft: Draft, question: Question, skill: Runnable): Promise<void>;
  /** Whether a caller's parts validly answer, as far as that shows with no download and no model. */
  fits(parts: readonly Part[], waiting: WaitingTask): Promise<boolean>;
}

interface WaitingTask {
  fold: TaskFold;
  question: Question;
  /** Absent where this process does not serve it. */
  skill: Runnable | undefined;
  limits: Limits;
}

/** A task as one message would leave it, before anything is stored. It ends in `ask`, `run` or `end`. */
export class Draft {
  readonly writer: TaskWriter;
  /** Whether the task had an owner before this message. */
  readonly wasOwned: boolean;
  admitted: Admitted | undefined;
  /** The skill to run once this is stored. */
  runs: Runnable | undefined;
  private given: Pick<RunStart, 'input' | 'answers'> | undefined;
  /** Why the message is no valid input or answer. */
  objection: Objection | undefined;
  /** The version with the message in it, before the status that it leads to. */
  receivedAt = 0;
  /** Whatever of the message is stored goes through these first. */
  secrets = new Secrets([]);
  /** The task at `receivedAt`, for a sender that streams. */
  opening: Opening | undefined;

  constructor(
    readonly fold: TaskFold,
    readonly sender: Sender,
    readonly limits: Limits,
    /** Words to put before the question, if the message leads to one. */
    private readonly preface?: string,
  ) {
    this.writer = new TaskWriter(fold);
    this.wasOwned = fold.caller !== undefined;
  }

  /** What the run that this message leads to begins with. */
  get start(): RunStart {
    return { admission: this.admitted?.admission, input: this.given?.input, answers: this.given?.answers };
  }

  /** Shows the sender's guards the input as it will stand. A task with no skill yet gets this one, and its owner. */
  async admit(skill: Runnable, data: JsonValue | undefined): Promise<void> {
    this.admitted = await this.sender.admit(skill, data);
    if (!this.fold.skill) this.assign(skill, this.admitted.caller);
    const { schema } = skill.input;
    const names = secretNamesOf(schema);
    // A secret may come under a wrong name.
    const isUnknown = (name: string): boolean =>
      name in Object(data) && !(name in Object(schema?.properties));
    this.secrets = new Secrets(names, names.length > 0 ? isUnknown : undefined);
    const stored = this.secrets.hide(data);
    const request = this.secrets.hide(this.admitted.changedInput);
    const guarded = request && ({ type: 'guarded', of: digest(stored ?? null), request } as const);
    if (guarded && !isDeepStrictEqual(guarded, this.fold.guarded)) this.add(guarded);
  }

  assign(skill: SkillRef | undefined, caller: Caller | undefined): void {
    this.writer.add({
      type: 'assigned',
      skill: skill ? { id: skill.id, version: skill.version } : null,
      caller,
    });
  }

  /** Adds the message to the task's history and, with `input`, to the skill's input. */
  async receive(input = false, shown?: Part[]): Promise<void> {
    const { fold, sender } = this;
    // V8 is slow at a spread that is followed by new keys.
    const message = Object.assign({}, sender.message, { taskId: fold.id, contextId: fold.contextId });
    message.parts = shown ?? this.secrets.hideIn(message.parts);
    const request = await sender.notes();
    if (this.admitted?.had) request.had = this.admitted.had;
    this.add({ type: 'message', message, request, input });
    this.writer.add(statusEntry(fold, fold.turns === 1 ? 'TASK_STATE_SUBMITTED' : 'TASK_STATE_WORKING'));
  }

  /** For a message that nothing reads. It may be an earlier answer, sent again. Says whether it had no secret. */
  async receiveStray(schema?: JsonObject): Promise<boolean> {
    const { parts } = this.sender.message;
    const earlier = this.fold.journal.all.map(({ question }) => question?.schema);
    const shown = strayParts(parts, schema, earlier);
    await this.receive(false, this.secrets.hideIn(shown));
    return shown === parts;
  }

  /** For an entry whose size the sender decides. */
  add(entry: Entry): void {
    if (!this.writer.add(entry, this.limits.taskBytes)) throw taskTooLarge(this.limits);
  }

  ask(question: Question, against?: Objection): void {
    this.objection = against;
    this.end(questionEntry(this.fold, question, against, this.preface));
  }

  /** Keeps the message as one that answers nothing, and puts the question again. `understood` is a router's reading of it. */
  async askAgain(question: Question, against: Objection, understood?: JsonValue): Promise<void> {
    const asksForOwn = question.kind === 'ask' || question.forSecrets;
    const isAsSent = await this.receiveStray(asksForOwn ? question.schema : undefined);
    if (understood !== undefined && isAsSent)
      this.add({ type: 'understood', value: this.secrets.hide(understood) });
    this.ask(question, against);
  }

  run(skill: Runnable, given?: Pick<RunStart, 'input' | 'answers'>): void {
    this.markReceived();
    this.runs = skill;
    this.given = given;
  }

  end(status: StatusEntry): void {
    this.markReceived();
    this.writer.add(status);
  }

  private markReceived(): void {
    const { stream } = this.sender;
    this.receivedAt = this.fold.version;
    if (stream) this.opening = openingOf(this.fold, stream.historyLength);
  }
}

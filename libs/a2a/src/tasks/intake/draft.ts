import { isDeepStrictEqual } from 'node:util';
import { A2aError } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import type { Part } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import { digest, statusEntry, type Entry, type Question, type StatusEntry } from '../format/index.js';
import { questionEntry, type Objection } from '../questions/index.js';
import { openingOf, type Opening } from '../reading/index.js';
import type { Runnable, RunStart } from '../workflow/index.js';
import { TaskWriter, type TaskFold } from '../state/index.js';
import type { SkillRef } from '../store.js';
import { secretNamesOf, Secrets } from './secrets.js';
import type { Admitted, Sender } from './sender.js';

/** A task as one message would leave it, before anything is stored. It ends in `ask`, `run` or `end`. */
export class Draft {
  readonly writer: TaskWriter;
  /** Whether the task had an owner before this message. */
  readonly wasOwned: boolean;
  admitted: Admitted | undefined;
  /** The skill to run once this is stored. */
  runs: Runnable | undefined;
  input: RunStart['input'];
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

  /** Shows the sender's guards the input as it will stand. A task with no skill yet gets this one, and its owner. */
  async admit(skill: Runnable, data: JsonValue | undefined): Promise<void> {
    this.admitted = await this.sender.admit(skill, data);
    if (!this.fold.skill) this.assign(skill, this.admitted.caller);
    this.secrets = new Secrets(secretNamesOf(skill.input.schema));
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

  /** For an entry whose size the sender decides. */
  add(entry: Entry): void {
    const { taskBytes } = this.limits;
    if (!this.writer.add(entry, taskBytes))
      throw new A2aError('TooLarge', `The task would grow past limits.taskBytes (${taskBytes} bytes).`);
  }

  ask(question: Question, against?: Objection): void {
    this.objection = against;
    this.end(questionEntry(this.fold, question, against, this.preface));
  }

  /** Keeps the message as one that answers nothing, and puts the question again. */
  async askAgain(question: Question, against: Objection): Promise<void> {
    await this.receive();
    this.ask(question, against);
  }

  run(skill: Runnable, input?: RunStart['input']): void {
    this.markReceived();
    this.runs = skill;
    this.input = input;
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

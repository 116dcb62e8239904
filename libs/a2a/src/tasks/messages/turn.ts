import { A2aError } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import type { Problem } from '../../wire/problem.js';
import { isWaiting, stateInWords } from '../../wire/states.js';
import type { Message, Part } from '../../wire/types.js';
import { statusEntry, timeOrderedId, type RequestNotes, type StatusEntry } from '../format/index.js';
import { removedEntry } from '../engine/index.js';
import { openingOf, type Opening } from '../reading/index.js';
import { TaskFold, TaskWriter } from '../state/index.js';
import { judgeAnswer, misaddressed, questionEntry, type Objection } from '../questions/index.js';
import type { RunStart, Runnable } from '../run/index.js';
import type { Caller } from '../caller.js';
import type { SkillRef } from '../store.js';

/** The error for input that a skill with `onInvalidInput: 'reject'` turns down. */
export function rejection(problems: Problem[]): A2aError {
  const violations = problems.map(({ pointer, message }) => ({ field: pointer, description: message }));
  const words = problems.map(({ pointer, message }) => `${pointer || 'the input'}: ${message}`).join('; ');
  return new A2aError('InvalidParams', `The input is not valid. ${words}`, { violations });
}

export function notWaiting(fold: TaskFold): A2aError {
  const state = stateInWords(fold.status.state);
  return new A2aError(
    'UnsupportedOperation',
    `The task is ${state}, and takes a message only while it waits for one.`,
  );
}

/** What one message does to a task, worked out before anything is stored. */
export class Turn {
  readonly writer: TaskWriter;
  /** The skill to run once this is stored. */
  runs: Runnable | undefined;
  input: RunStart['input'];
  /** Why the message is no valid input or answer. */
  objection: Objection | undefined;
  /** The version with the message in it, before the status that this turn leads to. */
  receivedAt = 0;
  /** The task at that version, as a stream first shows it. */
  opening: Opening | undefined;
  /** Set to have `opening` recorded. */
  stream: { historyLength?: number } | undefined;

  private constructor(
    readonly fold: TaskFold,
    private readonly limits: Limits,
  ) {
    this.writer = new TaskWriter(fold);
  }

  /** The first turn of a new task. */
  static first(agentId: string, contextId: string | undefined, limits: Limits): Turn {
    const turn = new Turn(new TaskFold(), limits);
    turn.writer.add({
      type: 'created',
      id: timeOrderedId(),
      agentId,
      contextId: contextId ?? timeOrderedId(),
    });
    return turn;
  }

  /** A further turn, which only a waiting task takes. */
  static next(fold: TaskFold, limits: Limits): Turn {
    if (!isWaiting(fold.status.state)) throw notWaiting(fold);
    return new Turn(fold, limits);
  }

  assign(skill: SkillRef | undefined, caller: Caller | undefined): void {
    this.writer.add({
      type: 'assigned',
      skill: skill ? { id: skill.id, version: skill.version } : null,
      caller,
    });
  }

  /** Adds the message to the task's history and, with `input`, to the skill's input. */
  receive(sent: Message, request: RequestNotes, input: boolean): void {
    const { fold, writer, limits } = this;
    // V8 is slow at a spread that is followed by new keys.
    const message = Object.assign({}, sent, { taskId: fold.id, contextId: fold.contextId });
    if (!writer.add({ type: 'message', message, request, input }, limits.taskBytes)) {
      throw new A2aError(
        'TooLarge',
        `The task would grow past limits.taskBytes (${limits.taskBytes} bytes).`,
      );
    }
    writer.add(statusEntry(fold, fold.turns === 1 ? 'TASK_STATE_SUBMITTED' : 'TASK_STATE_WORKING'));
    this.receivedAt = fold.version;
    if (this.stream) this.opening = openingOf(fold, this.stream.historyLength);
  }

  /** Checks the skill's input, of which `parts` are new. It leads to a run, or to a question. */
  async takeInput(skill: Runnable, parts: readonly Part[], supplied?: JsonValue): Promise<void> {
    const result = await skill.takeInput(this.writer, parts, supplied);
    if ('problems' in result) {
      if (skill.rejectsInvalidInput) throw rejection(result.problems);
      this.object(result, questionEntry(this.fold, skill.inputQuestion(this.fold), result));
    } else {
      this.runs = skill;
      this.input = result;
    }
  }

  /** Takes the message as the answer to the open question of a task that has its skill. */
  async answer(
    message: Message,
    request: RequestNotes,
    skill: Runnable | undefined,
    from: 'caller' | 'app',
  ): Promise<void> {
    const { fold, writer } = this;
    const { question } = fold;
    const stray = question?.kind === 'input' ? misaddressed(question, message.parts) : undefined;
    this.receive(message, request, question?.kind === 'input' && !stray);
    if (!skill || !question) {
      writer.add(removedEntry(fold));
    } else if (stray) {
      this.object(stray, questionEntry(fold, question, stray));
    } else if (question.kind === 'input') {
      await this.takeInput(skill, message.parts);
    } else if (question.kind === 'ask') {
      const verdict = await judgeAnswer(question, message.parts, from, this.limits);
      if ('problems' in verdict) return this.object(verdict, questionEntry(fold, question, verdict));
      writer.add({ type: 'answer', data: verdict.data });
      this.runs = skill;
    } else {
      this.runs = skill;
    }
  }

  private object(objection: Objection, question: StatusEntry): void {
    this.objection = objection;
    this.writer.add(question);
  }
}

import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import type { Question } from '../format/index.js';
import type { TaskFold, TaskWriter } from '../state/index.js';
import type { Objection } from '../questions/index.js';
import type { Run } from './run.js';
import type { SkillRef } from '../store.js';

/** What a run may take over from the request that started it. A run that starts later does without. */
export interface Handover {
  /** The request, as the skill's own pipeline admitted it. */
  admission?: unknown;
  /** The input, validated just now. */
  input?: { value: unknown };
}

/** A skill, as far as the engine needs to know it. */
export interface Runnable extends SkillRef {
  readonly timeoutMs: number | undefined;
  readonly restarts: number;
  readonly queue: boolean;
  readonly rejectsInvalidInput: boolean;
  /** Records the data in `parts`, which have just become part of the input (or else a router's), and checks the input as a whole. */
  takeInput(
    writer: TaskWriter,
    parts: readonly Part[],
    supplied?: JsonValue,
  ): Promise<{ value: unknown } | Objection>;
  /** The question that asks for its input. */
  inputQuestion(fold: TaskFold): Question;
  /** Runs the handler, and closes the run with whatever comes of it. */
  execute(run: Run, handover: Handover): void;
}

/** The skills that this process serves. */
export interface Catalog {
  readonly agentIds: string[];
  find(agentId: string, skill: SkillRef | null): Runnable | undefined;
}

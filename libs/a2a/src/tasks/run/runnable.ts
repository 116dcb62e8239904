import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import type { Question } from '../format/index.js';
import type { Objection } from '../questions/index.js';
import type { TaskFold, TaskWriter } from '../state/index.js';
import type { SkillRef } from '../store.js';
import type { Outcome } from './outcome.js';
import type { Run } from './run.js';

/** What a run takes from the message that starts it. A run that starts later does without. */
export interface RunStart {
  /** The live request, as the skill's own pipeline admitted it. */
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
  /** Runs the handler, and gives what came of it: nothing, if the run had ended by then. */
  execute(run: Run, start: RunStart): Promise<Outcome | undefined>;
}

/** The skills that this process serves. */
export interface Catalog {
  readonly agentIds: string[];
  find(agentId: string, skill: SkillRef | null): Runnable | undefined;
  /** Whether a later version is served in this one's place. Any other unknown skill may be served elsewhere, or soon. */
  isRemoved(agentId: string, skill: SkillRef | null): boolean;
}

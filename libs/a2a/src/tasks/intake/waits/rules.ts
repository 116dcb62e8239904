import type { Limits } from '../../../wire/limits.js';
import type { Part } from '../../../wire/types.js';
import type { Question } from '../../format/index.js';
import type { Runnable } from '../../workflow/index.js';
import type { TaskFold } from '../../state/index.js';
import type { Draft } from '../draft.js';

/** What a message does to a task that has its skill, and waits on one kind of question. */
export interface WaitRules {
  /** Works the draft's message into it, and ends the draft. */
  take(draft: Draft, question: Question, skill: Runnable): Promise<void>;
  /** Whether a caller's parts validly answer, as far as that shows with no download and no model. */
  fits(parts: readonly Part[], waiting: WaitingTask): Promise<boolean>;
}

export interface WaitingTask {
  fold: TaskFold;
  question: Question;
  /** Absent where this process does not serve it. */
  skill: Runnable | undefined;
  limits: Limits;
}

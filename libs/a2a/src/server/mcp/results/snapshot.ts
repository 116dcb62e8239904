import type { Question } from '../../../tasks/format/index.js';
import type { TaskFold } from '../../../tasks/state/index.js';
import type { SkillRef } from '../../../tasks/store.js';
import { readProblems } from '../../../wire/extensions/structured-input.js';
import type { Problem } from '../../../wire/problem.js';
import { readMarker } from '../../../wire/question-marker.js';
import { isWaiting } from '../../../wire/states.js';
import type { Message, Task } from '../../../wire/types.js';

/** What a result is made from: a task at one moment, without its log. */
export interface Snapshot {
  task: Task;
  skill: SkillRef | null;
  history: readonly Message[];
  /** The question that is open. */
  question?: Question;
  /** The task failed of an error that its skill did not mean to throw. */
  isFault?: boolean;
  isStuck?: boolean;
}

export function snapshotOf(fold: TaskFold): Snapshot {
  const { skill, history, status, error, stuck } = fold;
  const question = isWaiting(status.state) ? fold.question : undefined;
  return {
    task: fold.toTask(0),
    skill,
    history: [...history],
    question,
    isFault: error?.id !== undefined,
    isStuck: !!stuck,
  };
}

/** A task that needs a secret again asks for input too, but may have done work, and goes on once it has that. */
export function hasInvalidInput({ question }: Snapshot): boolean {
  return question?.kind === 'input' && !question.forSecrets;
}

/** What was wrong with the task's last message. */
export function problemsOf({ task: { status } }: Snapshot): Problem[] {
  return readMarker(status.message).problems ?? readProblems(status.message?.parts ?? []);
}

import type { Question } from '../../tasks/format/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import type { SkillRef } from '../../tasks/store.js';
import { isWaiting } from '../../wire/states.js';
import type { Task } from '../../wire/types.js';

/** What a result is made from: a task at one moment, without its log. */
export interface Standing {
  task: Task;
  skill: SkillRef | null;
  /** The question that is open. */
  question?: Question;
  /** The id of the task's first message, which only those who can read the task know. */
  secret?: string;
}

export function standingOf(fold: TaskFold): Standing {
  const question = isWaiting(fold.status.state) ? fold.question : undefined;
  return { task: fold.toTask(0), skill: fold.skill, question, secret: fold.history[0]?.messageId };
}

import { A2aError } from '../../wire/errors.js';
import type { Entry, StatusEntry } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { endEntry, stuckEntries } from '../workflow/index.js';

/** The status of a task that cannot go on, with the same words for its caller and for the app. */
export function failedEntry(fold: TaskFold, message: string, uncertain?: true): StatusEntry {
  return endEntry(fold, 'TASK_STATE_FAILED', [{ text: message }], { name: 'Error', message, uncertain });
}

export function removedEntry(fold: TaskFold): StatusEntry {
  const { id, version } = fold.skill ?? {};
  return failedEntry(
    fold,
    `Version ${version} of the skill "${id}" is no longer served, so this task cannot go on.`,
  );
}

/** For a task whose version has been removed. Only that code could finish or undo its work, so one that has any is stuck. */
export function strandedEntries(fold: TaskFold): Entry[] {
  if (!fold.hasWork) return [removedEntry(fold)];
  const { id, version } = fold.skill ?? {};
  return stuckEntries(
    fold,
    `Version ${version} of the skill "${id}" is no longer served, and this task has done part of its work. Serve that ` +
      'version again, and the task goes on by itself; A2aTasks.resume() fails it.',
  );
}

/** For a task that is another process's to change. */
export function notServed({ agentId, skill }: Pick<TaskHead, 'agentId' | 'skill'>): A2aError {
  return new A2aError(
    'Unavailable',
    `This process does not serve version ${skill?.version} of the skill "${skill?.id}" of the agent "${agentId}". ` +
      `The task is unchanged. Try again, or through a process that serves it. A method that was renamed needs id: '${skill?.id}'.`,
  );
}

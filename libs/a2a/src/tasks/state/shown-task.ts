import type { Task } from '../../wire/types.js';
import { copyArtifact } from './artifacts.js';
import type { TaskFold } from './fold.js';

export function shownTask(fold: TaskFold, historyLength?: number): Task {
  const task: Task = { id: fold.id, contextId: fold.contextId, status: fold.status };
  if (fold.artifacts.size > 0) task.artifacts = Array.from(fold.artifacts.values(), copyArtifact);
  if (historyLength !== 0) task.history = fold.history.slice(historyLength ? -historyLength : 0);
  if (fold.understood !== undefined) task.metadata = { understood: fold.understood };
  if (fold.usesAlarm) showWaits(fold, task);
  if (fold.actions.length > 0) showRetry(fold, task);
  return task;
}

/** A caller who saw only the failure would send the task again. */
function showRetry(fold: TaskFold, task: Task): void {
  const retriedAs = fold.actions.find(({ as }) => as)?.as;
  const { message } = task.status;
  if (!retriedAs || !message) return;
  const text = `It has been tried again as task ${retriedAs}. Do not send this again.`;
  task.status = {
    ...task.status,
    message: { ...message, parts: [...message.parts, { text }], metadata: { mayBeDone: true } },
  };
  task.metadata = { ...task.metadata, retriedAs };
}

/** A question with no deadline needs no more than its status. */
function showWaits(fold: TaskFold, task: Task): void {
  const waitingFor = fold.awaited
    .filter(({ kind, until }) => kind !== 'answer' || until !== undefined)
    .map(({ kind, name, until }) => ({
      kind,
      ...(name !== undefined && (kind === 'sleep' || kind === 'event') && { name }),
      ...(until !== undefined && { until: new Date(until).toISOString() }),
    }));
  if (waitingFor.length > 0) task.metadata = { ...task.metadata, waitingFor };
}

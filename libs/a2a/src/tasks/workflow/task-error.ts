import { Logger } from '@nestjs/common';
import { FileError } from '../../content/read-file.js';
import { logError } from '../../telemetry/log-error.js';
import { stepNames, type TaskError } from '../format/index.js';
import type { TaskFold } from '../state/index.js';

const LONGEST_MESSAGE = 2000;

/** The name and the message of whatever was thrown, short enough to store. */
export function describeError(error: unknown): Pick<TaskError, 'name' | 'message'> {
  const { name, message = error } = Object(error) as { name?: unknown; message?: unknown };
  // Many classes extend Error and leave its name as it is.
  const className: unknown = name === 'Error' && (error as object).constructor?.name;
  return {
    name: [className, name].find((one): one is string => typeof one === 'string' && one !== '') ?? 'Error',
    message: String(message).slice(0, LONGEST_MESSAGE),
  };
}

/** What the app is told of the error that ends a task. That of a call to another agent names its task. */
export function taskErrorOf(thrown: unknown): TaskError {
  const { taskId } = Object(thrown) as { taskId?: unknown };
  return { ...describeError(thrown), childId: typeof taskId === 'string' ? taskId : undefined };
}

/** Logs an unexpected error. `reason` is what the caller may be told of it. */
export function reportError(
  { id, agentId, skill }: TaskFold,
  thrown: unknown,
): { reason: string; error: TaskError } {
  const error = taskErrorOf(thrown);
  if (thrown instanceof FileError) return { reason: thrown.message, error };
  error.id = logError(thrown, `task ${id} (agent ${agentId}, skill ${skill?.id})`);
  return { reason: `The skill failed because of an internal error. Error id: ${error.id}`, error };
}

export function redoWarning({ skill }: TaskFold, stepKey: string): string {
  return (
    `The step ${JSON.stringify(stepNames(stepKey).at(-1))} of the skill "${skill?.id}" failed, and the task went on ` +
    'to wait. The next run will do its work again. To have the failure kept, give the step `attempts`.'
  );
}

/** Changed code, a changed answer or corrected input can take a run past work that an earlier one has done. */
export function warnOfUnreached({ id, replay }: TaskFold, reached: ReadonlySet<string>): void {
  for (const { key, state } of replay.steps.values()) {
    const [name, inner] = state === 'done' && !reached.has(key) ? stepNames(key) : [];
    if (name === undefined || inner !== undefined || /^(a2a|ai|langgraph):/.test(name)) continue;
    return new Logger('A2A').warn(
      `Task ${id} has completed without coming to its step ${JSON.stringify(name)}, which an earlier run did. That work stands, and the result may not show it.`,
    );
  }
}

import { HttpException, type Type } from '@nestjs/common';
import { FileError } from '../../content/read-file.js';
import { logError } from '../../platform/telemetry/log-error.js';
import type { TaskState } from '../../wire/types.js';
import { FAILED_STEP, InvalidInputException, StepFailedError, TaskException } from '../exceptions.js';
import type { StoredError, TaskError } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import { shieldProcess } from './promises.js';
import { simpleFieldsOf, type Codec } from './values.js';

const LONGEST_MESSAGE = 2000;

/** The records of the errors that steps have thrown, and of the copies that later runs got. */
const records = new WeakMap<object, StoredError>();

/** Whether the error is one of the library's own, which says how the task goes on, and is not worth another attempt. */
export function isLibraryError(error: unknown): boolean {
  return (
    error instanceof TaskException || error instanceof InvalidInputException || error instanceof FileError
  );
}

export function storedError(thrown: unknown, codec: Codec): StoredError {
  return { ...describeError(thrown), ...(isObject(thrown) && codec.encodeError(thrown)) };
}

/** What the handler gets for a step that failed: the error itself on the run that saw it, and else a copy. */
export function stepError(
  { step, isUncertain }: Pick<StepFailedError, 'step' | 'isUncertain'>,
  stored: StoredError,
  codec: Codec,
  thrown?: unknown,
): object {
  const { name, message, lineage } = stored;
  const error =
    isObject(thrown) && Object.isExtensible(thrown)
      ? thrown
      : lineage
        ? codec.decodeError(stored)
        : new StepFailedError(step, message, name);
  const simple = simpleFieldsOf(error);
  for (const key of ['name', 'message', 'stack']) delete simple[key];
  const data =
    error instanceof HttpException
      ? error.getResponse()
      : Object.keys(simple).length > 0
        ? simple
        : undefined;
  const isOwn = (key: string): boolean => key in error && !records.has(error);
  for (const [key, value] of Object.entries({ step, errorName: name, data })) {
    if (key === 'data' ? !(key in error) : !isOwn(key))
      Object.defineProperty(error, key, { value, configurable: true, writable: true });
  }
  Object.defineProperty(error, 'isUncertain', { value: isUncertain, configurable: true });
  records.set(error, stored);
  shieldProcess();
  return Object.defineProperty(error, FAILED_STEP, { value: true, configurable: true });
}

/** Gives the copy of a step's error the nearest of these classes that the original had, so that a filter knows it. */
export function restoreClass(error: unknown, classes: Type[]): void {
  const lineage = records.get(error as object)?.lineage ?? [];
  const cls = lineage.map((name) => classes.find((one) => one.name === name)).find(Boolean);
  if (cls && !(error instanceof cls)) Object.setPrototypeOf(error, cls.prototype as object);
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
  // What the other agent said was not meant for this caller.
  const isRefused = error.childId && (thrown as { state?: TaskState }).state === 'TASK_STATE_REJECTED';
  const cause = isRefused ? 'another agent rejected its request' : 'of an internal error';
  return { reason: `The skill failed because ${cause}. Error id: ${error.id}`, error };
}

/** The name and the message of whatever was thrown, short enough to store. */
function describeError(error: unknown): Pick<TaskError, 'name' | 'message'> {
  const { name, message = error } = Object(error) as { name?: unknown; message?: unknown };
  // Many classes extend Error and leave its name as it is.
  const className: unknown = name === 'Error' && (error as object).constructor?.name;
  const names = [records.get(error as object)?.name, className, name];
  return {
    name: names.find((one): one is string => typeof one === 'string' && one !== '') ?? 'Error',
    message: String(message).slice(0, LONGEST_MESSAGE),
  };
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

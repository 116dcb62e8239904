import type { TaskError } from '../format/index.js';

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

import { HttpException } from '@nestjs/common';
import { FileError } from '../../content/read-file.js';
import { jsonCopy } from '../../content/to-parts.js';
import type { JsonValue } from '../../wire/json.js';
import { InvalidInputException, StepFailedError, TaskException } from '../exceptions.js';
import type { StepFailure } from '../format/index.js';
import { describeError } from '../workflow/index.js';

const originals = new WeakMap<StepFailedError, unknown>();

/** Whether the error is one of the library's own, which says how the task goes on, and is no failure of its work. */
export function isLibraryError(error: unknown): boolean {
  return (
    error instanceof TaskException || error instanceof InvalidInputException || error instanceof FileError
  );
}

/** What is stored of an error. Its data is only for a step whose failure a handler will get again. */
export function failureOf(thrown: unknown, withData: boolean): StepFailure {
  const error = originalOf(thrown);
  const httpStatus = error instanceof HttpException ? error.getStatus() : undefined;
  return { ...describeError(error), ...(withData && { data: dataOf(error), httpStatus }) };
}

/** `thrown` is there on the run that did the work. */
export function stepFailedError(step: string, failure: StepFailure, thrown?: unknown): StepFailedError {
  const { name, message, data, httpStatus } = failure;
  const error = new StepFailedError(step, message, name, jsonCopy(data));
  const rebuilt =
    httpStatus === undefined ? new Error(message) : new HttpException(data as string, httpStatus);
  originals.set(error, thrown === undefined ? Object.assign(rebuilt, { name }) : originalOf(thrown));
  return error;
}

/** The error by which a `StepFailedError` ends its task. Any other error is given back. */
export function originalOf(error: unknown): unknown {
  return (error instanceof StepFailedError && originals.get(error)) || error;
}

function dataOf(error: unknown): JsonValue | undefined {
  const fields = Object(error) as Record<string, unknown>;
  // Its other objects may be whole requests, with their credentials.
  const plain = Object.entries(typeof error === 'object' ? fields : {}).filter(
    ([key, value]) =>
      ['string', 'number', 'boolean'].includes(typeof value) && !/^(name|message|stack)$/.test(key),
  );
  const data = error instanceof HttpException ? error.getResponse() : fields.data;
  try {
    return jsonCopy(data ?? (plain.length > 0 ? Object.fromEntries(plain) : undefined)) as
      JsonValue | undefined;
  } catch {
    // The failure has to be recorded, even if its data is no JSON.
    return undefined;
  }
}

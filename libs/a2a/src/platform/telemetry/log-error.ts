import { randomUUID } from 'node:crypto';
import { Logger } from '@nestjs/common';

const logger = new Logger('A2A');

/** Logs an unexpected error under a new id, which is all that a caller may be told of it. */
export function logError(error: unknown, where: string): string {
  const id = randomUUID();
  // The message may hold a caller's text, which must not pass for a line of the log.
  const message = JSON.stringify(isError(error) ? `${error.name}: ${error.message}` : String(error));
  logger.error(`Error ${id} in ${where}: ${message}`, isError(error) ? framesOf(error) : undefined);
  return id;
}

function isError(value: unknown): value is Error {
  return (
    typeof value === 'object' && value !== null && 'message' in value && typeof value.message === 'string'
  );
}

function framesOf({ stack = '', message }: Error): string {
  const start = stack.indexOf(message);
  return stack
    .slice(start < 0 ? 0 : start + message.length)
    .split('\n')
    .filter((line) => /^\s+at /.test(line))
    .join('\n');
}

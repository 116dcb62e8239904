import { HttpException } from '@nestjs/common';
import { A2aError } from '../../wire/errors.js';

const REFUSALS = {
  401: 'Unauthenticated',
  403: 'PermissionDenied',
  413: 'TooLarge',
  429: 'TooManyRequests',
  503: 'Unavailable',
} as const;

/** A filter can reword a guard's refusal or change its kind, but cannot undo it. */
export function refusal(thrown: unknown, filtered: unknown): unknown {
  const exceptions = [filtered, thrown].filter((error) => error instanceof HttpException);
  for (const exception of exceptions) {
    const status = exception.getStatus();
    if (status in REFUSALS)
      return new A2aError(REFUSALS[status as keyof typeof REFUSALS], messageOf(exception));
  }
  const other = exceptions.find((exception) => exception.getStatus() >= 400 && exception.getStatus() < 500);
  return other ? new A2aError('PermissionDenied', messageOf(other)) : thrown;
}

/** `ValidationPipe` and others give a list of messages, which the exception's own `message` leaves out. */
export function messagesOf(exception: HttpException): string[] {
  const response = exception.getResponse();
  const said: unknown = typeof response === 'string' ? response : (response as { message?: unknown }).message;
  const messages = [said]
    .flat()
    .filter((message) => typeof message === 'string' && message !== '') as string[];
  if (messages.length > 0) return messages;
  return [exception.cause instanceof HttpException ? exception.cause.message : exception.message];
}

export function messageOf(exception: HttpException): string {
  return messagesOf(exception).join('; ');
}

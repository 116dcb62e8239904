import { logError } from '../../../platform/telemetry/log-error.js';
import { A2aError } from '../../../wire/errors.js';
import type { Endpoint } from '../endpoint.js';

/** What the caller is told. Anything unforeseen goes to the log, under an id that the caller can quote. */
export function callerError(thrown: unknown): A2aError {
  if (thrown instanceof A2aError) return thrown;
  const id = logError(thrown, 'a request');
  return new A2aError('Internal', `The agent could not handle the request (error id ${id}).`);
}

/** The headers that HTTP expects with this refusal. */
export function refusalHeaders({ kind }: A2aError, { cards }: Endpoint): Record<string, string> {
  if (kind === 'Unauthenticated' && cards.challenge) return { 'www-authenticate': cards.challenge };
  return kind === 'Unavailable' ? { 'retry-after': '1' } : {};
}

import { setTimeout as sleep } from 'node:timers/promises';
import { AgentCallError, isPassing } from '../errors.js';

const RETRY_DELAYS_MS = [100, 400];
const LONGEST_PAUSE_MS = 5000;

/** The only failure after which a message is sure not to have run. A gateway's 503 may follow the work. */
export function neverArrived(error: unknown): error is AgentCallError {
  return error instanceof AgentCallError && error.reason === 'unreachable';
}

/** For requests that change nothing when repeated. A time-out has used up the caller's patience. */
export function worthRepeating(error: unknown): boolean {
  return isPassing(error) && error.reason !== 'timeout' && error.httpStatus !== 429;
}

export async function withRetries<T>(
  mayRepeat: (error: unknown) => boolean,
  attempt: () => Promise<T>,
): Promise<T> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (!mayRepeat(error)) throw error;
      await sleep(delay);
    }
  }
  return attempt();
}

/** Starts a call again while its message has reached nobody, until the time is up or the signal aborts. */
export async function untilReached<T>(
  retryMs: number,
  signal: AbortSignal,
  attempt: () => Promise<T>,
): Promise<T> {
  const deadline = Date.now() + retryMs;
  for (let pause = 250; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      const left = deadline - Date.now();
      // An error that names a task comes from following it, after the message has arrived.
      if (!neverArrived(error) || error.taskId !== undefined || !(left > 0)) throw error;
      await sleep(Math.min(pause, left), undefined, { signal });
    }
  }
}

import { DASHBOARD_HEADER, type ErrorBody } from '../../../../a2a/src/server/dashboard/views.js';
import type { Problem } from '../../../../a2a/src/wire/problem.js';
import { enteredHeader } from './entered-header.js';

const PATIENCE_MS = 30_000;

/** A call that did not succeed. Its `status` is 0 if no response came. */
export class CallError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }

  /** Whether the guards turned the call away. */
  get isDenial(): boolean {
    return this.status === 401 || this.status === 403;
  }
}

/** Calls the dashboard's own routes: a POST if there is a body. It rejects only with a `CallError`. */
export async function call<T>(
  path: string,
  { body, signal }: { body?: object; signal?: AbortSignal },
): Promise<T | undefined> {
  try {
    const entered = enteredHeader();
    const response = await fetch(`${location.pathname}/api/${path}`, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: [[DASHBOARD_HEADER, '1'], ['Content-Type', 'application/json'], ...(entered ? [entered] : [])],
      redirect: 'manual',
      signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
    });
    // A guard may send a stranger to the app's login page.
    if (response.type === 'opaqueredirect') throw new CallError('Sign in to the app first.', 401);
    if (response.ok) return response.status === 204 ? undefined : ((await response.json()) as T);
    const { message, problems } = (await response.json().catch(() => ({}))) as Partial<ErrorBody>;
    throw new CallError(message ?? `The server answered HTTP ${response.status}.`, response.status, problems);
  } catch (error) {
    throw error instanceof CallError ? error : new CallError('The server cannot be reached.', 0);
  }
}

import type { JsonValue } from '../wire/json.js';

/** Who sent a request. It is JSON, stored with the task, and its `id` is unique across tenants. */
export interface Caller {
  id: string;
  [claim: string]: JsonValue | undefined;
}

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;

/**
 * Whether this caller may reach the other tasks of a context. An anonymous caller's only secret is the
 * id itself, so a guessable one opens nothing.
 */
export function reachesContext(caller: Caller | undefined, contextId: string): boolean {
  return caller !== undefined || UUID.test(contextId);
}

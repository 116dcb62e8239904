import type { JsonValue } from '../wire/json.js';

/** Who sent a request. It is JSON, and is stored with the task, which belongs to its `id` and its `tenant`. */
export interface Caller {
  id: string;
  /** The organisation that the caller acts in. The same `id` in another tenant is someone else. */
  tenant?: string;
  /** The groups that a question can be assigned to. */
  groups?: string[];
  [claim: string]: JsonValue | undefined;
}

/** A stored caller's tenant may be a number, as a database's ids often are. */
export function tenantOf(caller: Caller | undefined): string | null {
  const tenant: unknown = caller?.tenant;
  return typeof tenant === 'string' || typeof tenant === 'number' ? String(tenant) : null;
}

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;

/**
 * Whether this caller may reach the other tasks of a context. An anonymous caller's only secret is the
 * id itself, so a guessable one opens nothing.
 */
export function reachesContext(caller: Caller | undefined, contextId: string): boolean {
  return caller !== undefined || UUID.test(contextId);
}

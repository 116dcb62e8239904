import { ForbiddenException } from '@nestjs/common';
import type { JsonValue } from '../wire/json.js';
import type { TaskHead } from './store.js';

/** Who sent a request. It is JSON, and is stored with the task, which belongs to its `id` and its `tenant`. */
export interface Caller {
  /** Unique within the tenant. Stored tasks belong to it, so keep it across deploys. */
  id: string;
  /** The organisation that the caller acts in. The same `id` in another tenant is someone else. */
  tenant?: string;
  /** The groups that a question can be assigned to. */
  groups?: string[];
  [claim: string]: JsonValue | undefined;
}

/** Whose a task is. As a `TaskFilter`, it matches that owner's tasks and no others. */
export type Owner = Pick<TaskHead, 'callerId' | 'tenant'>;

export function ownerOf(caller: Caller | undefined): Owner {
  return { callerId: caller?.id ?? null, tenant: tenantOf(caller) };
}

/** A tenant may have been given as a number, as a database's ids often are. */
export function tenantOf(caller: Caller | undefined): string | null {
  const tenant: unknown = caller?.tenant;
  return typeof tenant === 'string' || typeof tenant === 'number' ? String(tenant) : null;
}

export function isSameOwner(one: Owner, other: Owner): boolean {
  return one.callerId === other.callerId && one.tenant === other.tenant;
}

/** Someone who has a tenant acts on no other tenant's tasks. Someone who has none is the app's own staff. */
export function assertInTenant(person: Caller, { tenant }: Owner): void {
  checkTenant(person, 'The by of A2aTasks');
  if (tenant !== null && ![null, tenant].includes(tenantOf(person)))
    throw new ForbiddenException('This task belongs to another tenant.');
}

/** A tenant that was taken for none would share its callers' tasks with every other such tenant. */
function checkTenant(caller: Caller, source: string): void {
  if (caller.tenant != null && tenantOf(caller) === null)
    throw new TypeError(`${source} has a \`tenant\` that is no string. Give the tenant's id.`);
}

export function checkCaller(caller: Caller, source: string): Caller {
  const { id, groups } = caller;
  if (typeof id !== 'string' || id === '')
    throw new TypeError(`${source} needs an \`id\` that is a string, and not an empty one.`);
  checkTenant(caller, source);
  if (groups != null && !(Array.isArray(groups) && groups.every((group) => typeof group === 'string')))
    throw new TypeError(
      `${source} has \`groups\` that are no list of strings. Give the groups' names or ids.`,
    );
  return caller;
}

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;

/** Such an id is neither guessed nor chosen by anyone else. */
export function holdsUuid(id: string): boolean {
  return UUID.test(id);
}

/**
 * Whether this caller may reach the other tasks of a context. An anonymous caller's only secret is the
 * id itself, so a guessable one opens nothing.
 */
export function reachesContext(caller: Caller | undefined, contextId: string): boolean {
  return caller !== undefined || holdsUuid(contextId);
}

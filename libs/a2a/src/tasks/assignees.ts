import { tenantOf, type Caller } from './caller.js';

/** A person, by the `id` of their `Caller`, or everyone who has this among their `groups`. */
export type Assignee = string | { group: string };

/** Who may answer: anyone in `to`, but for the ids in `except`. */
export interface Audience {
  to: Assignee[];
  except: string[];
}

/** The owner never decides on their own task, and the same id or group in another tenant is someone else. */
export function isAmong({ to, except }: Audience, owner: Caller | undefined, person: Caller): boolean {
  if (tenantOf(person) !== tenantOf(owner) || person.id === owner?.id || except.includes(person.id))
    return false;
  const keys = new Set(keysOfPerson(person));
  return keysOfAssignees(to, owner).some((key) => keys.has(key));
}

/** Whether this person may answer a question for the app. With no audience, someone who has no tenant decides for all. */
export function mayDecide(
  audience: Audience | undefined,
  owner: Caller | undefined,
  person: Caller,
): boolean {
  if (audience) return isAmong(audience, owner, person);
  return person.id !== owner?.id && [null, tenantOf(owner)].includes(tenantOf(person));
}

/** What a store finds an assigned task by. These keys are stored, so their form never changes. */
export function keysOfAssignees(to: Assignee[], inTenantOf: Caller | undefined): string[] {
  const tenant = tenantOf(inTenantOf);
  return to.map((one) => JSON.stringify(typeof one === 'string' ? [tenant, one] : [tenant, null, one.group]));
}

/** The keys of all that may be assigned to this person. Their own tasks, and those that except them, may be among it. */
export function keysOfPerson(person: Caller): string[] {
  return keysOfAssignees([person.id, ...(person.groups ?? []).map((group) => ({ group }))], person);
}

/** A question for the app that is assigned to nobody is found by the operators of its tenant, and by those who have none. */
export function keysOfUnassigned(owner: Caller | undefined): string[] {
  return [...new Set([keyOfOperator(undefined), keyOfOperator(owner)])];
}

export function keyOfOperator(operator: Caller | undefined): string {
  return JSON.stringify([tenantOf(operator)]);
}

import { inspect } from 'node:util';
import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import type { Assignee } from '../assignees.js';
import { UsageError } from '../exceptions.js';
import type { Assignment } from '../format/index.js';
import type { AssignOptions, Deadline } from '../task-context.js';
import { checkMs } from './wait.js';

const OPTIONS: KnownOptions<AssignOptions & Deadline> = {
  to: true,
  except: true,
  about: true,
  key: true,
  notify: true,
  remindEveryMs: true,
  escalate: true,
  timeoutMs: true,
};

/** Gives the assignment as the code now is, with the start and the escalation of the one that was stored `before`. */
export type Assign = (now: number, before: Assignment | undefined) => Assignment;

/** Checks the options. A manager who was looked up and not found must not become a question for nobody. */
export function assignWith(options: AssignOptions & Partial<Deadline>): Assign {
  checkKnown(options, OPTIONS, 'assign()');
  const { escalate, remindEveryMs, notify } = options;
  const to = assigneesOf(options.to, 'to');
  const except = [options.except ?? []].flat();
  if (!except.every(isName))
    throw new UsageError(
      `The except of assign() takes an id or a list of ids, such as [first.by.id], not ${inspect(options.except)}.`,
    );
  checkMs(options.timeoutMs, 'The timeoutMs of assign()');
  if (notify !== undefined && typeof notify !== 'function')
    throw new UsageError('The notify of assign() must be a function.');
  if (remindEveryMs !== undefined && !(notify && Number.isFinite(remindEveryMs) && remindEveryMs >= 1))
    throw new UsageError('The remindEveryMs of assign() must be 1 or more, and needs notify to remind with.');
  checkKnown(escalate, { afterMs: true, to: true }, 'the escalate of assign()');
  if (escalate) checkMs(escalate.afterMs ?? NaN, 'The escalate.afterMs of assign()', 1e15);
  const added = escalate ? assigneesOf(escalate.to, 'escalate.to') : [];

  return (now, before) => {
    const since = before?.since ?? now;
    const done = before?.escalation?.done;
    const escalation = escalate ? { at: since + escalate.afterMs, to: added, done } : undefined;
    return { to, except, since, remindEveryMs, escalation, notifies: notify && true };
  };
}

function assigneesOf(given: Assignee | readonly Assignee[], option: string): Assignee[] {
  const all = [given].flat();
  const isGroup = (one: unknown): boolean =>
    isName((one as { group?: unknown } | undefined)?.group) && Object.keys(one as object).length === 1;
  if (all.length > 0 && all.every((one) => isName(one) || isGroup(one))) return structuredClone(all);
  throw new UsageError(
    `The ${option} of assign() takes an id as a string, { group }, or a list of these, not ${inspect(given)}.`,
  );
}

function isName(value: unknown): boolean {
  return typeof value === 'string' && value !== '';
}

import type { WorkEntry } from '../format/index.js';
import { isDone, mayBeCommitted, type Operation, type TaskFold } from '../state/index.js';

/**
 * Reopens what the next attempt of a step does again, of the operations `inner` that the last one left. That is all of
 * them, unless one must not be repeated: then all that led up to it stands too, so that it keeps its key and its input.
 */
export function nextAttempt(
  { id, journal }: TaskFold,
  inner: Operation[],
  isCommit = false,
): Extract<WorkEntry, { type: 'reopened' }> {
  const lost = new Set(
    inner.flatMap(({ outcome, call }) => (outcome?.failed && !outcome.stands && call?.taskId) || []),
  );
  const isLost = ({ call }: Operation): boolean => lost.has(call?.taskId ?? '');
  const isPaying = (one: Operation): boolean =>
    isCommit && one.call?.role === 'call' && isDone(one) && !one.outcome?.failed && !isLost(one);
  const isFixed = (one: Operation): unknown => mayBeCommitted(one) || one.outcome?.stands || isPaying(one);
  const last = inner
    .filter(isFixed)
    .reduce((most, one) => Math.max(most, isDone(one) ? one.position : one.after), 0);
  // In a parallel branch, what failed the attempt may have come first.
  const failures = new Set(journal.lastFailures());
  const failedChildren = new Set(Array.from(failures, ({ call }) => call?.taskId));
  const isFatal = (one: Operation): boolean =>
    failures.has(one) || (isLost(one) && failedChildren.has(one.call?.taskId));
  const again = inner.filter((one) => (isFixed(one) ? !isDone(one) : one.position > last || isFatal(one)));
  // An agent would answer a repeated message with the child that failed.
  const owners = again.filter(isLost).map(({ key }) => [key, `${id} ${journal.position}`] as const);
  return { type: 'reopened', keys: again.map(({ key }) => key), owners: Object.fromEntries(owners) };
}

import { mayHaveEffect, type Operation } from '../state/index.js';
import { mustNotRepeat, unawaitedInWords } from './differences.js';
import type { Run } from './run.js';

// A commit that loses a `Promise.race`, or whose `Promise.all` has failed, goes on all the same, and so does a call to a
// child that may come to one. A handler that has left it behind knows nothing of its outcome, so it may neither begin
// another nor give a result.

/** Gives the step's outcome, and notes whether anyone was still waiting for it. */
export function watchCommit<T>(
  run: Run,
  key: string,
  outcome: Promise<T>,
  isAbandoned: () => boolean,
): Promise<T> {
  const racing = (run.racing ??= new Map()).set(key, isAbandoned);
  return outcome.finally(() => isAbandoned() || racing.delete(key));
}

function leftBehind({ racing, fold }: Run): Operation[] {
  return [...(racing ?? [])].flatMap(([key, isLeft]) => (isLeft() && fold.journal.operations.get(key)) || []);
}

export function hasLeftChildren(run: Run): boolean {
  return leftBehind(run).some(({ kind }) => kind === 'child');
}

/**
 * Finds out which of the children that the handler has left behind have committed. With `cancels`, no other can come
 * to a commit any more. That holds only in this store: a call that pays elsewhere is within a commit step.
 */
export async function settleLeftChildren(run: Run, cancels: boolean): Promise<void> {
  const { log, peers } = run.services;
  for (const left of leftBehind(run)) {
    if (left.kind !== 'child') continue;
    if (!left.outcome) await run.underWay.get(left.key);
    const { peer = '', taskId } = left.call ?? {};
    if (taskId === undefined || !run.fold.journal.children.has(`${peer} ${taskId}`)) continue;
    if (cancels && (await run.patiently(() => log.head(taskId))))
      await peers
        .cancel(run.fold, { peer, taskId })
        .catch((error: unknown) =>
          run.stick(`A call to ${peer} lost a race, and could not be canceled: ${String(error)}`),
        );
    await run.inherit(taskId);
  }
}

/** Stops a handler that comes to `next` and has left such a commit, or one of `others`. */
export function assertNoneLeft(run: Run, next: string, others: Operation[] = []): void {
  const left = [
    ...leftBehind(run).filter((one) => one.commit && (!one.outcome || mayHaveEffect(one))),
    ...others,
  ];
  if (run.isOpen && run.kind === 'stored')
    run.stickUnlessWaived(
      left.map(({ key }) => `left ${key}`),
      () => unawaitedInWords(left[0] as Operation, next),
      true,
    );
}

/** Stops a handler whose result may leave out a commit: one that it has not checked, or has not waited for. */
export async function assertMayEnd(run: Run): Promise<void> {
  const { fold } = run;
  if (!fold.hasOperations || !run.isOpen || run.kind !== 'stored') return;
  const { journal } = fold;
  run.assertChecked('its end');
  if (journal.commitsBegun + journal.children.size === 0) return;
  const { unfinished } = run;
  const children = new Set(unfinished.flatMap(({ call }) => call?.taskId ?? []));
  // The wait for a child has no record in its first moments.
  for (const { taskId } of journal.children.values())
    if (journal.all.findLast(({ call }) => call?.taskId === taskId)?.call?.role !== 'wait for')
      children.add(taskId);
  if (children.size > 0) await run.inOrder(Promise.all([...children].map((id) => run.inherit(id))));
  const calls = journal.all.filter(({ call, commit }) => commit && children.has(call?.taskId ?? ''));
  assertNoneLeft(run, 'its end', [...unfinished.filter((one) => mustNotRepeat(journal, one)), ...calls]);
}

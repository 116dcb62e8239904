import { isFinal } from '../../wire/states.js';
import { isWithin } from '../format/index.js';
import { hasFailed, mayHaveEffect, type Operation } from '../state/index.js';
import { inheritCommit } from './child-commits.js';
import {
  mustNotRepeat,
  riskOf,
  skippedInWords,
  stopForLateEvents,
  unawaitedInWords,
  uncheckedInWords,
} from './differences.js';
import type { Run } from './run.js';

/** Tells whether the handler has gone on without an operation. With `orMayHave`, a race against something that is not the task's is enough. */
export type IsAbandoned = (orMayHave?: boolean) => boolean;

const byRun = new WeakMap<Run, UnknownCommits>();

export function commitsOf(run: Run): UnknownCommits {
  if (!byRun.has(run)) byRun.set(run, new UnknownCommits(run));
  return byRun.get(run) as UnknownCommits;
}

/** Stops a handler whose result may leave out a commit or an event. */
export function assertMayEnd(run: Run): Promise<void> | undefined {
  const journal = run.fold.hasOperations && run.fold.journal;
  const late = journal && run.isOpen && run.kind === 'stored' && stopForLateEvents(run.fold);
  if (late) {
    run.conclude(late);
    throw run.overError();
  }
  return journal && (journal.hasFailure || journal.commitsBegun + journal.children.size > 0)
    ? commitsOf(run).assertMayEnd()
    : undefined;
}

/**
 * The commits of one run that may be done without its handler knowing. Such a handler would pay another way, or report
 * that nothing was paid, so it is stopped first. There are three kinds:
 *
 * - _Unchecked_: it has failed in doubt, and the handler has not read the error's `isUncertain`. Here a step with an
 *   undo counts too, since nothing undoes one that has no result.
 * - _Left behind_: it has lost a `Promise.race`, or its `Promise.all` has failed, and it goes on all the same. So does a
 *   call to a child, which may come to a commit.
 * - _Skipped_: an earlier run did it, and this one ends without having come to it.
 */
class UnknownCommits {
  /** By key, each unchecked one in words. A tool's step that is no commit counts only where a branch or a step around it ends. */
  private readonly unchecked = new Map<string, { what: string; isCommit: boolean }>();
  /** By key, how to tell whether a step or a call has been left behind. */
  private readonly racing = new Map<string, IsAbandoned>();

  constructor(private readonly run: Run) {}

  /** The handler gets this error of the operation `key`, though a commit there may be done. */
  doubt(key: string, what: string, error: object, isCommit = true): void {
    if (this.run.kind !== 'stored') return;
    const check = (): boolean => {
      for (const other of this.unchecked.keys()) if (isWithin(other, key)) this.unchecked.delete(other);
      return true;
    };
    this.unchecked.set(key, { what, isCommit });
    // Not enumerable, or a logger would read it.
    Object.defineProperty(error, 'isUncertain', { get: check, configurable: true, enumerable: false });
  }

  /** Stops a handler that goes on to `next` from an unchecked commit: any, or only one within the step `outer`. */
  assertChecked(next: string, outer?: string): void {
    const { run } = this;
    if (!run.isOpen || this.unchecked.size === 0) return;
    const failures = this.uncheckedIn(outer);
    const message = (names: string[]): string =>
      uncheckedInWords(
        names.flatMap((name) => failures.get(name) ?? []),
        next,
      );
    run.stickUnlessWaived([...failures.keys()], message, true);
  }

  /** Each failure's name as a risk, and its operation in words. One that has been tried again no longer counts. */
  uncheckedIn(outer: string | undefined): Map<string, string> {
    const failures = new Map<string, string>();
    for (const [key, { what, isCommit }] of this.unchecked) {
      const record = this.run.fold.journal.operations.get(key);
      if (record && hasFailed(record) && (outer === undefined ? isCommit : isWithin(key, outer)))
        failures.set(riskOf(record), what);
    }
    return failures;
  }

  /** Notes a commit step or a call. A race lets go of its winner too, so one that is awaited as it ends is forgotten. */
  watch(key: string, isAbandoned: IsAbandoned): () => void {
    this.racing.set(key, isAbandoned);
    return () => isAbandoned() || this.racing.delete(key);
  }

  /** For a commit that follows a plain timer or the like. Nothing shows whether that has won a race against work which goes on. */
  assertNoneRacing(next: string): void {
    const { run } = this;
    const keys = [...this.racing].flatMap(([key, isLeft]) => (!isLeft() && isLeft(true) ? key : []));
    const message = (): string =>
      `The handler came to ${next} while a commit or a call was under way, which may have lost a race against a timer. The task ` +
      'goes on by itself once that is over. For a deadline, race with task.sleep, or give the step timeoutMs.';
    if (run.isOpen && run.kind === 'stored')
      run.stickUnlessWaived(
        keys.map((key) => `racing ${key}`),
        message,
        true,
      );
  }

  get hasLeftChildren(): boolean {
    return this.leftBehind.some(({ kind }) => kind === 'child');
  }

  /**
   * Finds out which of the children that were left behind have committed. With `cancels`, no other can come to a
   * commit any more. One that goes on all the same is taken to have committed.
   */
  async settleChildren(cancels: boolean): Promise<void> {
    const { run } = this;
    const { peers } = run.services;
    for (const left of this.leftBehind) {
      if (left.kind !== 'child') continue;
      if (!left.outcome) await run.underWay.get(left.key);
      const { peer = '', taskId } = left.call ?? {};
      if (taskId === undefined) continue;
      const isOpen = run.fold.journal.children.has(`${peer} ${taskId}`);
      const risk = `cancel ${taskId}`;
      // An earlier run could not cancel it, so it may have completed in the meantime.
      const hadHeldOut = run.risksBefore.includes(risk) && !run.fold.waived.includes(risk);
      if (!isOpen && hadHeldOut) await inheritCommit(run, taskId, true);
      if (!isOpen) continue;
      const stop = (error: unknown): void =>
        run.stickUnlessWaived(
          [risk],
          () =>
            `A call to ${peer} lost a race, and could not be canceled: ${String(error)} If it pays nothing, A2aTasks.resume(id, { force: true }) goes on.`,
          true,
        );
      const { state, isRefused } =
        (cancels && (await peers.cancel(run.fold, { peer, taskId }).catch(stop))) || {};
      const hasHeldOut = state === 'TASK_STATE_COMPLETED' ? hadHeldOut : state && !isFinal(state);
      await inheritCommit(run, taskId, (isRefused && hasHeldOut) || undefined);
    }
  }

  /** Stops a handler that comes to `next` and has left a commit behind, or one of `others`. */
  assertNoneLeft(next: string, others: Operation[] = []): void {
    const { run } = this;
    const mayPay = (one: Operation): unknown => one.commit && (!one.outcome || mayHaveEffect(one));
    const left = [...this.leftBehind.filter(mayPay), ...others];
    if (run.isOpen && run.kind === 'stored')
      run.stickAt(left, (some) => unawaitedInWords(some, next), 'left ');
  }

  /** Here even a helper's commit counts as left behind, if it is not over. */
  async assertMayEnd(): Promise<void> {
    const { run } = this;
    const { journal } = run.fold;
    if (!run.isOpen || run.kind !== 'stored') return;
    this.assertChecked('its end');
    this.assertNoneSkipped();
    const { unfinished } = run.replays;
    const children = new Set(unfinished.flatMap(({ call }) => call?.taskId ?? []));
    // The wait for a child has no record in its first moments.
    for (const { taskId } of journal.children.values())
      if (journal.all.findLast(({ call }) => call?.taskId === taskId)?.call?.role !== 'wait for')
        children.add(taskId);
    if (children.size > 0)
      await run.replays.inOrder(Promise.all([...children].map((id) => inheritCommit(run, id))));
    const calls = journal.all.filter(({ call, commit }) => commit && children.has(call?.taskId ?? ''));
    this.assertNoneLeft('its end', [...unfinished.filter((one) => mustNotRepeat(journal, one)), ...calls]);
  }

  /** Code that has passed a commit over, or returns above it, reports what it has done without that payment. */
  private assertNoneSkipped(): void {
    const { run } = this;
    const { journal, retriedAt } = run.fold;
    if (!run.replays.isBehind && !journal.hasDropped) return;
    // An operator has forced the retry past what followed the failure, and no code could come to that again.
    const isForced = (one: Operation): unknown => one.dropped && !one.mayRepeat && one.position <= retriedAt;
    const skipped = journal.all.filter(
      (one) => !one.parent && !run.replays.hasReached(one) && !isForced(one) && mustNotRepeat(journal, one),
    );
    run.stickAt(skipped, skippedInWords);
  }

  private get leftBehind(): Operation[] {
    const { operations } = this.run.fold.journal;
    return [...this.racing].flatMap(([key, isLeft]) => (isLeft() && operations.get(key)) || []);
  }
}

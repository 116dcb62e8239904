import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import { LONGEST_TIMER_MS } from '../../platform/settings/longest-timer.js';
import { UsageError } from '../exceptions.js';
import { keyOf, labelOf, type CallPart } from '../format/index.js';
import { isPlainYes } from '../questions/index.js';
import { hasFailed, isWork, mayHaveEffect, type Operation } from '../state/index.js';
import type { StepOptions } from '../task-context.js';
import { FORCE_WORDS, mustNotRepeat, recordInWords, unheededInWords } from './differences.js';
import type { Run } from './run.js';
import type { Scope } from './scope.js';
import { checkMs } from './wait.js';

// What stops a step before its work begins.

const OPTIONS: KnownOptions<StepOptions> = {
  attempts: true,
  backoffMs: true,
  retryIf: true,
  timeoutMs: true,
  undo: true,
  commit: [true, false],
  added: [true, false],
};

export function checkOptions({ run, keys }: Scope, options: StepOptions<never>): void {
  const { attempts, backoffMs, retryIf, timeoutMs, undo } = options;
  checkKnown(options, OPTIONS, 'step()');
  if (attempts !== undefined && !(attempts >= 1))
    throw new UsageError('The attempts of step() must be 1 or more.');
  if (attempts === undefined && (retryIf ?? backoffMs) !== undefined)
    throw new UsageError(
      'The retryIf and backoffMs of step() are about further attempts. Give it attempts too, such as attempts: 3.',
    );
  checkMs(backoffMs, 'The backoffMs of step()');
  checkMs(timeoutMs, 'The timeoutMs of step()', LONGEST_TIMER_MS);
  if (undo && run.kind === 'bare')
    throw new UsageError(
      "A skill with respondWith: 'message' has no task, so its steps cannot have an undo.",
    );
  if (undo && keys)
    throw new UsageError(
      'A step inside another cannot have an undo, since a later run skips it. Put the undo on the outermost step.',
    );
}

/** The first parameter of an arrow or a `function`: a pattern, or a name. */
const PARAMETER = /^(?:async\s*)?(?:function\b[^(]*\(|\(|(?=\w+\s*=>))\s*(\{[^}]*\}|\w+)/;

/** Whether a step's work may use its `idempotencyKey`. One that has its parameter only for the `signal` does not. */
export function takesKey(work: (step: never) => unknown): boolean {
  if (work.length === 0) return false;
  const source = String(work);
  const [head, parameter] = PARAMETER.exec(source) ?? [];
  if (!head || !parameter) return true;
  if (parameter.startsWith('{')) return /idempotencyKey|\.\.\./.test(parameter);
  return new RegExp(`\\b${parameter}\\b(?!\\.signal\\b)`).test(source.slice(head.length));
}

/**
 * Work that a deploy has moved into an inner step or a call, or out of one, has another key, with which it could pay twice.
 * Only the step's own function shows that. Gives the check for an inner operation that is new, where one is needed.
 */
export function assertSameKey(
  run: Run,
  record: Operation,
  what: string,
  { takesKey: hasKey, code }: Pick<Operation, 'takesKey' | 'code'>,
): (() => void) | undefined {
  if (!mayHaveEffect(record) || record.code === code) return undefined;
  const stop = (how: string): void =>
    run.stickUnlessWaived(
      [`key of ${record.key}`],
      () =>
        `An earlier attempt of ${what} may have had its effect, and its work ${how}, so it could be done twice. ${FORCE_WORDS}`,
      true,
    );
  if ((record.takesKey ?? hasKey) !== hasKey)
    stop(`${hasKey ? 'now takes' : 'no longer takes'} the step's idempotencyKey`);
  if (record.code === undefined) return undefined;
  if (!record.hasInner) return () => stop('now has an inner step or call, with a key of its own');
  if (hasKey) stop("may have moved out of an inner step or call, to the step's own key");
  return undefined;
}

/**
 * Stops a loop that starts over, as under RxJS's `retry`, before it repeats a finished step with a new key. After a wait,
 * a repeat is the next round.
 *
 * Where one function serves several names, the name has the item in it, and a repeat after a failure or in an Observable
 * is hardly meant. Under one name it may as well be the next item. Nothing shows which, so only a commit is stopped.
 */
export function assertNotRedone(
  scope: Scope,
  label: string,
  work: (step: never) => unknown,
  { commit, undo }: StepOptions<never>,
): void {
  const { run } = scope;
  const code = String(work);
  const labels = (scope.labels ??= new Map());
  const isItem = labels.has(code) && labels.get(code) !== label;
  labels.set(code, isItem ? null : label);
  const count = scope.countOf(label);
  const { journal } = run.fold;
  const mayResubscribe = isItem && run.mayResubscribe;
  if (count < 2 || !(journal.hasFailure || mayResubscribe) || !run.isOpen || run.kind !== 'stored') return;
  if (!commit && !(isItem && (undo || takesKey(work)))) return;
  const last = journal.operations.get(keyOf(label, count - 2));
  if (!last || !mayHaveEffect(last) || journal.operations.has(keyOf(label, count - 1))) return;
  // A long loop would otherwise go through all its records in each round after a failure.
  if (!mayResubscribe && journal.lastFailureAt < last.position) return;
  // The first commit of a name is no repeat of the plain steps that share it.
  if (!isItem && !journal.all.some((one) => one.commit && labelOf(one.key) === label)) return;
  const since = journal.all.filter(
    ({ position, parent }) => position >= last.position && parent === last.parent,
  );
  if (!since.every(isWork) || !(mayResubscribe || since.some(hasFailed))) return;
  run.stickUnlessWaived(
    [`again ${label}`],
    () =>
      `The handler came again to ${recordInWords(last)}, which is done or may be, and would do it twice. To try a failed step again, give ` +
      'it `attempts`, and subscribe to steps only once. If the repeat is meant, put both its item and its index in the name, or A2aTasks.resume(id, { force: true }) does it.',
    true,
  );
}

/**
 * A new commit, call or step with an undo may be one that the run has passed over, under a new name. And no list of words catches every "no",
 * so a deploy may pass over other answers than a plain yes, but not on the way to a commit.
 */
export function assertHeeded(
  { run, keys = [] }: Scope,
  step: { key: string; what: string },
  { commit, undo }: StepOptions<never>,
  call: CallPart | undefined,
): void {
  const { journal } = run.fold;
  const { operations } = journal;
  const isCommit = commit || keys.some((key) => operations.get(key)?.commit);
  const mayPay = isCommit || call?.role === 'call';
  if (!mayPay && !undo) return;
  const isUnheeded = (one: Operation): boolean | undefined => {
    const { dropped, parent, answer, outcome, mayRepeat } = one;
    // No run comes again to what is inside a finished step.
    if (run.replays.hasReached(one) || operations.get(parent)?.outcome) return false;
    if (dropped) return answer ? isCommit && !isPlainYes(answer, outcome?.value) : mayRepeat;
    // For a step that is `added`, nothing shows yet whether the run will come to the commits below it.
    return mayPay && run.replays.isBehind && !parent && mustNotRepeat(journal, one);
  };
  const what = call ? step.what : recordInWords({ kind: 'step', key: step.key });
  run.stickAt(journal.all.filter(isUnheeded), (passed) => unheededInWords(what, passed));
}

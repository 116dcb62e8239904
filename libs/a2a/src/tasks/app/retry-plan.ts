import { stateInWords } from '../../wire/states.js';
import { isWithin } from '../format/index.js';
import { hasFailed, isDone, isWork, pendingUndos, type Operation, type TaskFold } from '../state/index.js';
import { mustNotRepeat } from '../workflow/index.js';
import { openDoubts, stepsNamed } from './found-done.js';
import { operationName } from './records.js';

/** What a retry of a failed task would do. */
export interface RetryPlan {
  /** Why it is refused. With `force` it is done all the same. */
  refusal?: { message: string; force: boolean };
  /** What is done again with its old idempotency keys, what with new ones, and what no run has to come to any more. */
  reopened: Operation[];
  renewed: Operation[];
  dropped: Operation[];
  /** The work that began after the failure. */
  later: Operation[];
  /** The steps that would be tried again though they may be done. */
  doubts: Operation[];
}

/**
 * A retry reopens what ended the task, and does undone work again. A failure that the handler went on from stays.
 * `done` are the names of the steps in doubt that an operator has found to be done.
 */
export function planRetry(
  fold: TaskFold,
  successors: Record<string, string> = {},
  done: string[] = [],
): RetryPlan {
  const { journal, error, status } = fold;
  const { all } = journal;
  const names = (operations: Operation[]): string =>
    operations.map((one) => JSON.stringify(operationName(fold, one))).join(', ');
  const isFatal = ({ key, call }: Operation): boolean =>
    isWithin(error?.stepKey ?? '', key) || (call?.taskId !== undefined && call.taskId === error?.childId);
  const fatal = all.filter((one) => hasFailed(one) && isFatal(one));
  const failures = [...new Set([...fatal, ...journal.lastFailures()])];

  // A child that came to nothing is called anew, from its first message, unless it has a successor.
  const taskIdOf = ({ call, question }: Operation): string => call?.taskId ?? question?.child?.taskId ?? '';
  const givenUp = new Set(all.filter((one) => hasFailed(one) && !failures.includes(one)).map(taskIdOf));
  const lost = new Set([
    ...journal.abandoned,
    ...failures.filter(({ outcome }) => outcome?.failed).map(taskIdOf),
  ]);
  for (const id of Object.keys(successors)) lost.delete(id);
  const undone = journal.undoable().filter(isDone);
  const isRenewed = (one: Operation): boolean =>
    (taskIdOf(one) !== '' && lost.has(taskIdOf(one)) && !givenUp.has(taskIdOf(one))) ||
    undone.some(({ key }) => isWithin(one.key, key));
  const renewed = all.filter(isRenewed);
  const reopened = failures.filter((one) => !isRenewed(one));

  // What a retry has inherited is older than a step that it did in passing, wherever in the order that stands.
  const follows = (one: Operation, { position, inPassing }: Operation): boolean =>
    one.after >= position && !(inPassing && one.position <= fold.retriedAt);
  const dropped = all.filter(
    (one) =>
      fatal.some((failure) => follows(one, failure)) && !fatal.some(({ key }) => isWithin(one.key, key)),
  );
  const later = dropped.filter((one) => isWork(one) && !one.parent && !isRenewed(one));
  const notUndone = undone.filter(({ undo }) => undo?.state !== 'done');
  const doubts = openDoubts(fold, reopened).filter((one) => !isRenewed(one) && !dropped.includes(one));
  const found = stepsNamed(fold, doubts, done);
  const isFound = ({ key }: Operation): boolean => found.some((one) => isWithin(key, one.key));
  const unknown = journal.undoable().filter((one) => !isDone(one) && !isFound(one));
  const keyless = doubts.filter(
    (one) => one.takesKey === false && !one.hasInner && mustNotRepeat(journal, one) && !isFound(one),
  );
  const committed = renewed.filter(({ kind, commit }) => kind === 'child' && commit);
  const unanswered = reopened.filter(
    (one) => one.call?.role === 'call' && one.outcome?.stands && !isFound(one),
  );
  const outdated = outdatedBy(undone, fold).filter((one) => !isRenewed(one) && !dropped.includes(one));
  const refusals: [unknown, boolean, string][] = [
    [
      status.state !== 'TASK_STATE_FAILED',
      false,
      `The task is ${stateInWords(status.state)}, and only a failed one can be retried.`,
    ],
    [
      pendingUndos(fold)[0],
      false,
      `The undo of ${names(pendingUndos(fold))} is not over. Retry the task when it is.`,
    ],
    [
      notUndone[0],
      true,
      `The undo of ${names(notUndone)} did not succeed. Once that work is taken back, force: true does it again.`,
    ],
    [
      unknown[0],
      true,
      `${names(unknown)} may have had its effect, and would be tried again with its old key. If nobody has taken that back ` +
        'by hand, force: true does so. If someone has, start a new task.',
    ],
    [
      keyless[0],
      true,
      `${names(keyless)} may be done, and takes no idempotencyKey, or joins it to the task's id, so a retry could do it twice. If it is done, give its result ` +
        'in the `done` of A2aTasks.retry(). If it is not, force: true tries it again.',
    ],
    [
      unanswered[0],
      true,
      `The answer to ${names(unanswered)} was lost, and that agent may take the same message for a new one. If the work is ` +
        'done, give the result of its step in the `done` of A2aTasks.retry(). If it is not, force: true sends it again.',
    ],
    [
      committed[0],
      true,
      `The task of ${names(committed)} has passed a commit or may have had its effect, which a new call would do again. Retry that task ` +
        `(${committed.map(taskIdOf).join(', ')}) first if it has failed in this store. Otherwise finish the work by hand or, once it is taken back, pass force: true.`,
    ],
    [
      error?.uncertain && !fold.hasWork,
      true,
      'The task broke off with no step on record, so its work may be done. If it is not, force: true runs it again.',
    ],
    [
      outdated[0],
      true,
      `${names(outdated)} may be about the work of ${names(undone)}, which has been undone, and would not come again for ` +
        'the new work. If it still holds, force: true retries the task with it. If not, start a new task.',
    ],
    [
      later[0],
      true,
      `${names(later)} began after ${names(fatal.slice(-1))} had failed, and may have made up for it. ` +
        'If that is not so, force: true retries the task all the same.',
    ],
  ];
  const [, force = false, message] = refusals.find(([applies]) => applies) ?? [];
  return {
    refusal: message === undefined ? undefined : { message, force },
    reopened,
    renewed,
    dropped,
    later,
    doubts,
  };
}

/**
 * What may tell of work that has been undone, as "the charge succeeded" does: any event that came after such a step, any
 * later result which holds an id that the step made, and any later change, which may have been made under that id.
 */
function outdatedBy(undone: Operation[], fold: TaskFold): Operation[] {
  const known = idsOfInput(fold);
  const made = new Set<string>();
  const first = Math.min(...undone.map(({ position }) => position));
  const madeAt = Math.min(
    ...undone.filter((one) => idsMadeBy([one], fold, known)[0]).map(({ position }) => position),
  );
  return fold.journal.all.filter((one) => {
    const ids = isWork(one) ? idsOf(one).filter((id) => !known.has(id)) : [];
    if (undone.includes(one)) for (const id of ids) made.add(id);
    else for (const id of ids) if (!made.has(id)) known.add(id);
    if (one.after >= madeAt && (one.outcome?.changes ?? (one.uncertain && one.takesKey))) return true;
    if (one.position <= first || one.parent) return false;
    return one.outcome?.event !== undefined || ids.some((id) => made.has(id));
  });
}

/** What only the work of these steps can have made: their ids, but for the input's, numbers and dates. */
export function idsMadeBy(undone: Operation[], fold: TaskFold, known = idsOfInput(fold)): string[] {
  return undone.flatMap(idsOf).filter((id) => !known.has(id) && !/^[\dTZ-]+$/.test(id));
}

/** The id of undone work that an event for a retry holds, as a late "the charge succeeded" does, unless standing work has it too. */
export function undoneIdIn(data: unknown, { retry, journal }: TaskFold): string | undefined {
  const undone = new Set(retry?.undoneIds);
  const held = undone.size > 0 ? idsIn([data]).filter((id) => undone.has(id)) : [];
  return held.find((id) => !journal.all.some((one) => isWork(one) && idsOf(one).includes(id)));
}

function idsIn(value: unknown): string[] {
  return (JSON.stringify(value).match(/[\w-]{4,}/g) ?? []).filter((word) => /\d/.test(word));
}

function idsOfInput({ input }: TaskFold): Set<string> {
  return new Set(idsIn(input.parts.map(({ text, data }) => [text, data])));
}

function idsOf({ outcome }: Operation): string[] {
  return idsIn([outcome?.value, outcome?.encoded]);
}

import { operationName, planRetry } from '../../tasks/app/index.js';
import { digest } from '../../tasks/format/index.js';
import {
  attentionOf,
  isDone,
  isDoubtfulCommit,
  isInDoubt,
  isWork,
  mayHaveEffect,
  pendingUndos,
  type Operation,
  type TaskFold,
} from '../../tasks/state/index.js';
import { isActive, isFinal } from '../../wire/states.js';
import type { Offers, TaskDetail } from './views.js';

/** What an operator can do to the task, and what would come of it. `isRemoved` says that its skill's version is gone. */
export function offersOf(fold: TaskFold, isRunning: boolean, isRemoved: boolean): Offers {
  const { state } = fold.status;
  const attention = attentionOf(fold);
  const isSettled = isFinal(state) && pendingUndos(fold).length === 0;
  const isRetried = fold.actions.some(({ as }) => as);
  return {
    shown: fingerprintsOf(fold)[isRunning ? 0 : 1],
    cancel: isFinal(state) ? undefined : cancelOffer(fold, isRunning),
    retry: state === 'TASK_STATE_FAILED' && !isRetried ? retryOffer(fold, isRemoved) : undefined,
    isRemoved,
    resume: attention === 'stuck' ? { force: !isRemoved && Boolean(fold.stuck?.risks) } : undefined,
    undo: notUndone(fold).some(({ canRepeat }) => canRepeat) && !isRetried,
    // An undo that is still under way may yet fail, and must then be seen.
    dismiss: attention !== null && isSettled,
  };
}

/**
 * Digests that change when a person might decide otherwise, which a reminder or a report of progress does not. The first
 * leaves out the steps, or a run that does one after another could never be canceled.
 */
export function fingerprintsOf(fold: TaskFold): [string, string] {
  const { status, question, turns, stuck, journal } = fold;
  const phase = isActive(status.state) ? stuck?.message : [status.state, question?.id];
  const decisions = [phase, turns, journal.commitsBegun];
  const undos = journal.undoable().map(({ undo }) => undo?.state);
  return [digest(decisions), digest([decisions, namesOf(fold, effectsOf(fold)), undos])];
}

/** The steps of an ended task whose undo was given up on. One that was cut short has no result to undo. */
export function notUndone(fold: TaskFold): TaskDetail['notUndone'] {
  const { journal, status } = fold;
  const givenUp = journal
    .undoable()
    .filter(({ undo }) => undo?.state === 'failed' || undo?.state === 'unknown');
  const isAbandoned = isFinal(status.state) && status.state !== 'TASK_STATE_COMPLETED';
  return [...new Set([...givenUp, ...(isAbandoned ? journal.all.filter(isDoubtfulCommit) : [])])].map(
    (step) => ({
      name: operationName(fold, step),
      reason: step.undo?.reason ?? 'it cannot be taken back, and may have had its effect',
      canRepeat: isDone(step) && givenUp.includes(step),
    }),
  );
}

function cancelOffer(fold: TaskFold, isRunning: boolean): Offers['cancel'] {
  const undone = new Set(fold.journal.undoable());
  const kept = effectsOf(fold).filter((one) => !undone.has(one));
  return {
    kept: namesOf(fold, kept),
    undone: namesOf(fold, [...undone]),
    isCommitted: fold.journal.isCommitted,
    hasChildren: fold.journal.children.size > 0,
    isRunning,
  };
}

function retryOffer(fold: TaskFold, isRemoved: boolean): Offers['retry'] {
  const { refusal, reopened, renewed } = planRetry(fold);
  const again = new Set([...renewed, ...reopened]);
  return {
    again: namesOf(fold, [...again]),
    kept: namesOf(
      fold,
      effectsOf(fold).filter((one) => !again.has(one)),
    ),
    refusal: isRemoved
      ? { message: 'This version of the skill is no longer served.', force: false }
      : refusal,
  };
}

/** The work that has had its effect, or may have. A call to another agent counts once. */
function effectsOf({ journal }: TaskFold): Operation[] {
  return journal.all.filter(
    (one) => isWork(one) && mayHaveEffect(one) && (one.call?.role ?? 'call') === 'call',
  );
}

function namesOf(fold: TaskFold, operations: Operation[]): string[] {
  return [
    ...new Set(operations.map((one) => operationName(fold, one) + (isInDoubt(one) ? ' (may be done)' : ''))),
  ];
}

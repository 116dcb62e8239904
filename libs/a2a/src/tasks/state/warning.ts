import type { TaskStatus } from '../../wire/types.js';
import { agentMessage, isWithin, type TaskIds } from '../format/index.js';
import { isDone, mayHaveEffect, type Journal, type Operation } from './journal.js';

// A caller who hears only that the task did not complete may well send it again, and a model will.

export const DOUBT_WORDS = {
  uncertain: 'The work may be done, so check before you send this again.',
  hidden:
    'A request of this call broke down, so its work may be done whatever the result says. Check before you send this again.',
  committed: 'Work that cannot be taken back is done, or may be. Do not send this again.',
};

export type Doubt = keyof typeof DOUBT_WORDS;

/** Whether a task that ends here without completing leaves work that no undo takes back. */
export function doubtOf(journal: Journal): Doubt | undefined {
  if (journal.isCommitted) return 'committed';
  const undoable = journal.undoable();
  // A step with no result cannot be undone, nor one that the handler no longer comes to or gives an undo.
  const stays = (step: Operation): boolean =>
    step.undo?.state === 'pending'
      ? Boolean(!isDone(step) || step.dropped || step.undo.isLost)
      : step.undo?.state !== 'done';
  // Neither a model's tool nor a child that has completed is undone, and neither need be a commit.
  const hasActed = (one: Operation): boolean =>
    Boolean(
      one.outcome?.stands ? one.outcome.changes && !one.outcome.failed : one.acts && mayHaveEffect(one),
    ) && !undoable.some((step) => isWithin(one.key, step.key));
  return journal.hasChildInDoubt || undoable.some(stays) || journal.all.some(hasActed)
    ? 'uncertain'
    : undefined;
}

/** Whether the status has been `warned`. */
export function isWarned(status: TaskStatus | undefined): boolean {
  return status?.message?.metadata?.mayBeDone === true;
}

/** The status with these words last, marked for programs. */
export function warned(task: TaskIds, status: TaskStatus, text: string): TaskStatus {
  const { parts = [], messageId = `${task.id}-warning` } = status.message ?? {};
  const message = agentMessage(task, [...parts, { text }], messageId);
  return { ...status, message: { ...message, metadata: { mayBeDone: true } } };
}

import { ConflictException } from '@nestjs/common';
import { isFinal, stateInWords } from '../../wire/states.js';
import type { Caller } from '../caller.js';
import { isTaskId } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { lastRetryOf, retryKeyOf } from '../scheduler/index.js';
import { attentionOf, pendingUndos, TaskWriter, type Operation, type TaskFold } from '../state/index.js';
import { hasCommitted, leftBy } from '../workflow/index.js';
import { operationName } from './records.js';
import { planRetry, type RetryPlan } from './retry-plan.js';

// A child's failure fails its parent too, and an operator may retry both. Where they share a store, the work is then
// done once: the parent's retry goes on with the child's, or else takes the child's key so that there can be none.

const PARENT_ELSEWHERE =
  'A task of another app made this call, and may make it again or have made up for its failure. Retry that task, or make sure that it has done neither: then force: true retries this one alone.';

/** Of the children that this task's retry would call again, gives the retries that the parent goes on with, by child, and the tasks that a new call replaces. */
export async function sortChildren(
  log: TaskLog,
  parent: TaskFold,
): Promise<{ successors: Record<string, string>; replaced: TaskFold[] }> {
  const [successors, replaced] = [{} as Record<string, string>, [] as TaskFold[]];
  for (const id of new Set(planRetry(parent).renewed.flatMap(({ call }) => call?.taskId ?? []))) {
    const last = await lastRetryOf(log, id);
    const child = await log.latest(last);
    if (!child) continue;
    const { state } = child.status;
    const goesOn = !isFinal(state) || state === 'TASK_STATE_COMPLETED' || (await hasCommitted(child, log));
    if (last !== id && goesOn) successors[id] = last;
    else replaced.push(child);
  }
  return { successors, replaced };
}

/** What the task's children and its parent have against its retry. */
export async function familyRefusal(
  log: TaskLog,
  fold: TaskFold,
  replaced?: TaskFold[],
): Promise<RetryPlan['refusal']> {
  replaced ??= (await sortChildren(log, fold)).replaced;
  return replaced.map(childRefusal).find(Boolean) ?? parentRefusal(log, fold);
}

/** A new child has none of the old one's keys and answers. */
function childRefusal(child: TaskFold): RetryPlan['refusal'] {
  const { change, refusal } = leftBy(child);
  const notUndone = child.journal.undoable().find(({ undo }) => undo?.state !== 'done');
  const work = change ?? notUndone;
  if (!work && !refusal) return undefined;
  const { state } = child.status;
  const risk = work
    ? `its step ${JSON.stringify(operationName(child, work))} is not undone, so a new call would do it again`
    : 'has an answer that may be a refusal, which a new call would forget';
  const remedy = pendingUndos(child)[0]
    ? 'Wait for its undos'
    : state === 'TASK_STATE_FAILED'
      ? 'Retry that task first'
      : 'Start a new task';
  const message = `The task's child (${child.id}) is ${stateInWords(state)}, and ${risk}. ${remedy}, or pass force: true.`;
  return { message, force: true };
}

/** Refuses the retry of a child whose parent has acted on its failure, as by paying another way or undoing its own steps. */
async function parentRefusal(log: TaskLog, child: TaskFold): Promise<RetryPlan['refusal']> {
  const { parentTaskId: parentId, hasParent } = child.request.metadata ?? {};
  if (hasParent) return { message: PARENT_ELSEWHERE, force: true };
  const parent = typeof parentId === 'string' && isTaskId(parentId) ? await log.latest(parentId) : undefined;
  const firstId = child.retry?.keysOf ?? child.id;
  const isFailure = ({ call, outcome }: Operation): boolean =>
    call?.taskId === firstId && outcome?.failed === true;
  // Any caller can name a parent, so it counts only if that task has this one on record.
  if (!parent?.journal.all.some(({ call }) => call?.taskId === firstId)) return undefined;
  if (parent.status.state === 'TASK_STATE_CANCELED')
    return {
      message: `The task's parent (${parent.id}) is canceled. With force: true, this task is retried alone.`,
      force: true,
    };
  if (!parent.journal.all.some(isFailure)) return undefined;
  const { renewed, later } = planRetry(parent);
  const hasGoneOn =
    parent.status.state !== 'TASK_STATE_FAILED' || !renewed.some(isFailure) || later.length > 0;
  // The parent's own retry needs this one.
  if (!hasGoneOn && (childRefusal(child) || (await hasCommitted(child, log)))) return undefined;
  const message = hasGoneOn
    ? `The task's parent (${parent.id}) has gone on from its failure, and may have made up for it. If that is not so, force: true retries the task all the same.`
    : `The task's parent (${parent.id}) has failed with it. Retry the parent, which makes this call again. With force: true, this task is retried alone.`;
  return { message, force: true };
}

export async function ruleOutRetry(log: TaskLog, child: TaskFold, by: Caller | undefined): Promise<void> {
  const writer = new TaskWriter(child);
  // A step that was not undone still needs someone.
  const action = attentionOf(child) === 'undo' ? 'retried' : 'dismissed';
  writer.add({ type: 'action', action, by, at: Date.now() });
  const append = writer.take({ messageKey: retryKeyOf(child.id) });
  append.write.head = { attention: attentionOf(child) };
  await log.append(() => append);
  if ((await log.index.findMessage(retryKeyOf(child.id))) !== child.id)
    throw new ConflictException(`The task's child ${child.id} has just changed. Retry the task again.`);
}

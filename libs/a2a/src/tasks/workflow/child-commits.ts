import { isWithin, type BegunEntry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { isDone, type Operation, type TaskFold } from '../state/index.js';
import { isRefusal } from './differences.js';

/**
 * Whether the task has come to a point of no return. A child's is its parent's too, as it would be in a helper, but
 * only a child in the same store can be looked at. Any other may say so as it fails.
 */
export async function hasCommitted({ journal }: TaskFold, log: TaskLog): Promise<boolean> {
  if (journal.isCommitted) return true;
  for (const { taskId } of journal.children.values()) if (await childHasCommitted(taskId, log)) return true;
  return false;
}

async function childHasCommitted(taskId: string, log: TaskLog): Promise<boolean> {
  const child = await log.latest(taskId);
  return child !== undefined && hasCommitted(child, log);
}

/** For a child that has committed, the entry that makes its call a commit. */
export async function inheritedCommit(
  { journal }: TaskFold,
  taskId: string,
  log: TaskLog,
  saysSo = false,
): Promise<BegunEntry | undefined> {
  if (!saysSo && !(await childHasCommitted(taskId, log))) return undefined;
  const call = journal.all.find((one) => one.call?.role === 'call' && one.call.taskId === taskId);
  return call && !call.commit ? { type: 'begun', kind: 'child', key: call.key, commit: true } : undefined;
}

/** What a new call would lose of a child that did not complete: changes that no undo takes back, and a "no". */
export function leftBy({ journal }: TaskFold): { changes: Operation[]; refusal: Operation | undefined } {
  const undone = journal.undoable().filter(isDone);
  const isLeft = (one: Operation): boolean =>
    Boolean(one.outcome?.changes ?? ((one.uncertain || one.running) && one.takesKey)) &&
    !undone.some(({ key }) => isWithin(one.key, key));
  return { changes: journal.all.filter(isLeft), refusal: journal.all.find(isRefusal) };
}

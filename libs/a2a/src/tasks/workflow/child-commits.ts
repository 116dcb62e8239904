import { isWithin, type BegunEntry, type ChildTask, type Entry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { doubtOf, isDone, type Operation, type TaskFold } from '../state/index.js';
import { isRefusal } from './differences.js';
import type { RunServices } from './services.js';

/**
 * Whether the task has come to a point of no return. A child's is its parent's too, as it would be in a helper.
 * This looks only at the children in the same store.
 */
export async function hasCommitted({ journal }: TaskFold, log: TaskLog): Promise<boolean> {
  if (journal.isCommitted) return true;
  for (const { taskId } of journal.children.values()) {
    const child = await log.latest(taskId);
    if (child && (await hasCommitted(child, log))) return true;
  }
  return false;
}

/**
 * Gives the child, if it is in this store, and where it has committed, the entry that makes its call a commit. Another
 * app's child is asked, unless it has just been heard whether it `saysSo`.
 */
export async function lookAtChild(
  parent: TaskFold,
  taskId: string,
  { log, peers }: RunServices,
  saysSo?: boolean,
): Promise<{ child?: TaskFold; commit?: BegunEntry }> {
  const child = await log.latest(taskId);
  const call = parent.journal.all.find((one) => one.call?.role === 'call' && one.call.taskId === taskId);
  if (!call || call.commit) return { child };
  const isFound = child
    ? hasCommitted(child, log)
    : saysSo === undefined && peers.saysCommitted(parent, taskId);
  if (!saysSo && !(await isFound)) return { child };
  return { child, commit: { type: 'begun', kind: 'child', key: call.key, commit: true } };
}

/** Whether a child that its parent gives up on leaves work which no undo takes back. Only its own failure undoes its steps. */
export function leavesWork({ status, journal }: TaskFold): boolean {
  if (status.state === 'TASK_STATE_COMPLETED') return journal.undoable().length > 0;
  return status.message?.metadata?.mayBeDone === true || doubtOf(journal) !== undefined;
}

/** What a task that ends without this open child has to record of it: a commit, or else work in doubt. */
export async function leftByChild(
  parent: TaskFold,
  open: ChildTask,
  services: RunServices,
): Promise<Entry | undefined> {
  const { child, commit } = await lookAtChild(parent, open.taskId, services);
  if (commit || !child || parent.journal.hasChildInDoubt || !leavesWork(child)) return commit;
  return { type: 'child', child: open, open: true, mayBeDone: true };
}

/** What a new call would lose of a child that did not complete: a change that no undo takes back, and a "no". */
export function leftBy({ journal }: TaskFold): { change?: Operation; refusal?: Operation } {
  const undone = journal.undoable().filter(isDone);
  const isLeft = (one: Operation): boolean =>
    Boolean(one.outcome?.changes ?? ((one.uncertain || one.running) && one.takesKey)) &&
    !undone.some(({ key }) => isWithin(one.key, key));
  return { change: journal.all.find(isLeft), refusal: journal.all.find(isRefusal) };
}

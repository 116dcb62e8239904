import { setTimeout as sleep } from 'node:timers/promises';
import { isWithin, type BegunEntry, type ChildTask, type Entry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { doubtOf, isDone, isWarned, type Operation, type TaskFold } from '../state/index.js';
import { isRefusal } from './differences.js';
import type { RunServices } from './services.js';

interface ParentRun {
  readonly fold: TaskFold;
  readonly services: RunServices;
  readonly isOver: boolean;
  add(entry: Entry): void;
}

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
async function lookAtChild(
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

/** Has the run take on the commit of this child, if it has one or `saysSo`. Gives the child, if it is in this store. */
export async function inheritCommit(
  run: ParentRun,
  id: string,
  saysSo?: boolean,
): Promise<TaskFold | undefined> {
  const found = await patiently(run, () => lookAtChild(run.fold, id, run.services, saysSo));
  if (found?.commit) run.add(found.commit);
  return found?.child;
}

/** The caller has to hear of an open child's commit, or of its work in doubt. What begins after this is left to the clean-up. */
export async function recordOpenChildren(run: ParentRun): Promise<void> {
  const record = async (child: ChildTask): Promise<void> => {
    const entry = await patiently(run, () => leftByChild(run.fold, child, run.services));
    if (entry) run.add(entry);
  };
  await Promise.all(Array.from(run.fold.journal.children.values(), record));
}

/** Tries until the run is over, since a run outlasts an outage of the store. */
async function patiently<T>(run: ParentRun, work: () => Promise<T>): Promise<T | undefined> {
  for (; !run.isOver; await sleep(500)) {
    const [result] = await Promise.allSettled([work()]);
    if (result.status === 'fulfilled') return result.value;
  }
  return undefined;
}

/** Whether a child that its parent gives up on leaves work which no undo takes back. Only its own failure undoes its steps. */
export function leavesWork({ status, journal }: TaskFold): boolean {
  if (status.state === 'TASK_STATE_COMPLETED') return journal.undoable().length > 0;
  return isWarned(status) || doubtOf(journal) !== undefined;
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

import { isFinal } from '../../wire/states.js';
import { isDone, isRunning, type TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { leavesWork, replayForHooks, type Catalog, type RunServices } from '../workflow/index.js';

interface Host {
  services: RunServices;
  catalog: Catalog;
}

/**
 * What a cancel would leave behind. `'committed'`: the task, or an open child, has begun work that cannot be
 * taken back. `'uncertain'`: its handler cannot be stopped or no longer has the undo of a step, or such a child leaves work.
 */
export async function leftByCancel(
  engine: Host,
  head: TaskHead,
  fold: TaskFold,
): Promise<'committed' | 'uncertain' | undefined> {
  const { catalog, services } = engine;
  const { log, peers } = services;
  const { journal } = fold;
  const skill = catalog.find(head.agentId, head.skill);
  if (journal.isCommitted || (skill?.isAtomic && (isRunning(head) || head.state === 'TASK_STATE_COMPLETED')))
    return 'committed';

  const children = Array.from(journal.children.values(), async ({ taskId }) => {
    const childHead = await log.head(taskId);
    const child = childHead && (await log.load(childHead));
    if (!child) return (await peers.saysCommitted(fold, taskId)) && 'committed';
    return (await leftByCancel(engine, childHead, child)) ?? (leavesWork(child) && 'uncertain');
  });
  const left = await Promise.all(children);
  if (left.includes('committed')) return 'committed';
  const byChild = left.includes('uncertain') ? 'uncertain' : undefined;
  // Nothing stops a handler that has no signal, unless it is a stream.
  if (isRunning(head)) return skill?.takesTask === false && fold.artifacts.size === 0 ? 'uncertain' : byChild;
  const undoable = journal.undoable();
  if (!skill || isFinal(head.state) || undoable.length === 0) return byChild;
  // A deploy may have made a finished step a commit, or have removed an undo. Only a run can tell.
  const { hooks } = await replayForHooks(skill, fold.copy(), services);
  if (journal.all.some((step) => isDone(step) && hooks.get(step.key)?.commit)) return 'committed';
  return undoable.every(({ key }) => hooks.get(key)?.undo) ? byChild : 'uncertain';
}

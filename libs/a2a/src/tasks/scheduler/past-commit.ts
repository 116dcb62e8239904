import { isFinal } from '../../wire/states.js';
import { isDone, isRunning, type TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { replayForHooks, type Catalog, type RunServices } from '../workflow/index.js';
import type { LiveRuns } from './live-runs.js';

interface Host {
  services: RunServices;
  catalog: Catalog;
  runs: LiveRuns;
}

/** Whether the task, or an open child in the same store, has begun work that a cancel can neither stop nor take back. */
export async function isPastCommit(engine: Host, head: TaskHead, fold: TaskFold): Promise<boolean> {
  const { catalog, runs, services } = engine;
  const { log } = services;
  const { journal } = fold;
  const skill = catalog.find(head.agentId, head.skill);
  if (journal.isCommitted || (skill?.isAtomic && (isRunning(head) || head.state === 'TASK_STATE_COMPLETED')))
    return true;

  for (const { taskId } of journal.children.values()) {
    const childHead = await log.head(taskId);
    const child = childHead && (await log.load(childHead));
    if (child && (await isPastCommit(engine, childHead, child))) return true;
  }
  // A deploy may have made a finished step a commit, which keeps the steps before it. Only a run can tell.
  if (!skill || isRunning(head) || isFinal(head.state) || journal.undoable().length === 0) return false;
  const hooks = runs.hooks.get(head.id) ?? (await replayForHooks(skill, fold.copy(), services)).hooks;
  return journal.all.some((step) => isDone(step) && hooks.get(step.key)?.commit);
}

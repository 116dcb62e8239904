import { randomUUID } from 'node:crypto';
import { ConflictException } from '@nestjs/common';
import { isFinal } from '../../wire/states.js';
import { isWithin, statusEntry, type Entry } from '../format/index.js';
import { taskNotFound } from '../reading/index.js';
import { EndedTask, removedEntry, type Engine } from '../scheduler/index.js';
import { isDone, pendingUndos, TaskWriter, type TaskFold } from '../state/index.js';
import type { RecoveryOptions } from './a2a-tasks.js';
import { foundDone, openDoubts } from './found-done.js';

/** Lets a stuck task go on, as the code now is or with the steps that are `done`, or has an ended one try the undos again that were given up on. */
export async function resumeTask(engine: Engine, id: string, options: RecoveryOptions): Promise<TaskFold> {
  const { by, force, done = {} } = options;
  const action: Entry = { type: 'action', action: 'resumed', by, at: Date.now() };
  for (;;) {
    const fold = await engine.log.latest(id);
    if (!fold) throw taskNotFound();
    const isEnded = isFinal(fold.status.state);
    if (isEnded && Object.keys(done).length > 0)
      throw new ConflictException('The task has ended. Give `done` to A2aTasks.retry().');
    if (isEnded) return undoAgain(engine, fold, action);
    if (!fold.stuck) throw new ConflictException('The task is not stuck.');
    // The write shuts out a run that is trying again just now.
    const skill = engine.catalog.isRemoved(fold.agentId, fold.skill) ? undefined : engine.skillOf(fold);
    const { risks, message } = fold.stuck;
    const failures = fold.journal.lastFailures();
    const outcomes = foundDone(fold, openDoubts(fold, failures), done, engine.services.codec);
    const asCodeIs = outcomes.length === 0 || force;
    if (skill && risks && asCodeIs && !force) throw new ConflictException(message);
    const writer = new TaskWriter(fold);
    writer.add(action);
    // Only what the operator has been shown. The run stops again at any other risk.
    if (risks && asCodeIs) writer.add({ type: 'waived', names: risks });
    for (const outcome of outcomes) {
      // The steps around it have failed with it.
      writer.add({
        type: 'reopened',
        keys: failures.flatMap(({ key }) => (isWithin(outcome.key, key) ? key : [])),
      });
      writer.add(outcome);
      writer.add(statusEntry(fold, 'TASK_STATE_WORKING'));
    }
    writer.add(skill ? { type: 'resumed', id: randomUUID(), at: Date.now(), asCodeIs } : removedEntry(fold));
    if ((await engine.commit(writer, { skill })).outcome === 'written') return fold;
  }
}

async function undoAgain(engine: Engine, fold: TaskFold, action: Entry): Promise<TaskFold> {
  const steps = fold.journal
    .undoable()
    .filter((one) => isDone(one) && /failed|unknown/.test(one.undo?.state ?? ''));
  if (steps.length === 0)
    throw new ConflictException(
      pendingUndos(fold).length > 0
        ? 'The task has ended, and its undos are still being tried.'
        : 'The task has ended, and has no undo to try again.',
    );
  // The retry does that work again, in place of what the undo would take back.
  if (fold.actions.some(({ as }) => as)) throw new ConflictException('The task has been retried.');
  const task = new EndedTask(fold, engine.services);
  await task.add(action);
  for (const { key } of steps) await task.add({ type: 'undo', key, state: 'pending', again: true });
  void engine.cleanUp.all(fold.id);
  return task.fold;
}

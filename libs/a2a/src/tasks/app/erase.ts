import { setTimeout as pause } from 'node:timers/promises';
import { ConflictException, ServiceUnavailableException } from '@nestjs/common';
import { checkKnown } from '../../platform/settings/known-options.js';
import { isFinal } from '../../wire/states.js';
import { namesOf } from '../format/index.js';
import { shuttingDown } from '../reading/index.js';
import type { Engine, Retention } from '../scheduler/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskHead } from '../store.js';
import { POLL_MS } from '../timing.js';
import type { EraseTarget } from './a2a-tasks.js';
import { checkScope } from './listing.js';

const PAUSE_MS = { least: 10, most: 1000 };

/** Goes over the tasks until none is left, so it also finds those that begin meanwhile. */
export async function eraseTasks(
  engine: Engine,
  retention: Retention,
  target: EraseTarget,
  force: boolean,
): Promise<number> {
  const batches = await batchesOf(engine, target);
  let erased = 0;
  const kept = new Set<string>();
  for (let wait = PAUSE_MS.least, left = true; left; wait = Math.min(2 * wait, PAUSE_MS.most)) {
    let [wasRunning, mustWait] = [false, false];
    left = false;
    for await (const found of batches()) {
      if (engine.closing) throw shuttingDown();
      // Such a task is the only record of an effect that is still to be taken back.
      for (const { id, attention } of force ? [] : found) if (attention === 'undo') kept.add(id);
      const heads = found.filter(({ id, alarmAt }) => !kept.has(id) || alarmAt !== undefined);
      left ||= heads.length > 0;
      if (!retention.tellsApp) await assertNoCheckpoints(engine, heads);
      const open = heads.filter(({ state }) => !isFinal(state));
      for (const head of open)
        await engine.cancel(head, { action: { type: 'action', action: 'canceled', at: Date.now() } });
      wasRunning ||= open.some(({ dueAt }) => dueAt !== null);
      // An ended task keeps its alarm while an undo is pending, or a child is still to be canceled.
      const done = heads.filter(({ state, alarmAt }) => isFinal(state) && alarmAt === undefined);
      mustWait ||= done.length < heads.length;
      if (done.length > 0 && (await retention.remove(done)) < done.length) {
        throw new ServiceUnavailableException(
          'Some tasks are not erased, since their files could not be removed or retention.onRemove failed. The log says why.',
        );
      }
      erased += done.length;
    }
    // A run in another process hears of the cancel at its next poll, and may store a file until then.
    if (mustWait) await pause(wasRunning ? 2 * POLL_MS[engine.cluster ? 'clustered' : 'alone'] : wait);
  }
  // Also when none was found: an earlier call may have failed just here.
  await engine.log.index.remove([], { overwrite: true });
  if (kept.size === 0) return erased;
  throw new ConflictException(
    `${erased} tasks are erased, but ${kept.size} have a step that could not be undone: ${[...kept].slice(0, 20).join(', ')}. ` +
      'See to those, and then erase with { force: true }.',
  );
}

/** A checkpointer holds the caller's words, and only the app can reach it. Once the task is gone, nothing names its thread. */
async function assertNoCheckpoints({ log }: Engine, heads: TaskHead[]): Promise<void> {
  for (const head of heads) {
    if (!(await log.view(head, hasCheckpoints))) continue;
    throw new Error(
      `Task ${head.id} has LangGraph checkpoints, which would outlive it. Give A2aModule ` +
        'retention: { onRemove: (tasks) => removeCheckpoints(checkpointer, tasks) }, and erase again.',
    );
  }
}

/** A graph locks its thread only if it has a checkpointer. Format 1 recorded neither that nor the graph's beginning. */
function hasCheckpoints({ journal }: TaskFold): boolean {
  const names = journal.all.flatMap(({ key }) => (key.includes('"langgraph:') ? namesOf(key) : []));
  return names.includes('lock') || (names.length > 0 && !names.includes('langgraph:begun'));
}

/** Only this app's agents count, since only it can undo their steps and remove their files. */
async function batchesOf(engine: Engine, target: EraseTarget): Promise<() => AsyncGenerator<TaskHead[]>> {
  const { log, catalog } = engine;
  const given: { id?: string; callerId?: string; tenant?: string | null } = { ...target };
  checkKnown(given, { id: true, callerId: true, tenant: true }, 'A2aTasks.erase');
  checkScope(given, 'A2aTasks.erase');
  const { id, ...filter } = given;
  if (id === undefined ? (filter.callerId ?? filter.tenant) == null : Object.keys(filter).length > 0)
    throw new TypeError('A2aTasks.erase takes { id }, { callerId }, { callerId, tenant } or { tenant }.');
  if (id !== undefined) {
    return async function* () {
      const head = await log.head(id);
      if (head && catalog.agentIds.includes(head.agentId)) yield [head];
    };
  }
  if (filter.tenant === undefined) {
    const tenants = new Set<string | null>();
    for await (const heads of engine.tasks(filter)) for (const { tenant } of heads) tenants.add(tenant);
    if (tenants.size > 1) {
      throw new ConflictException(
        `That callerId has tasks in the tenants ${JSON.stringify([...tenants])}, and may be someone else in each. ` +
          'Give A2aTasks.erase the tenant too.',
      );
    }
    [filter.tenant = null] = tenants;
  }
  return () => engine.tasks(filter);
}

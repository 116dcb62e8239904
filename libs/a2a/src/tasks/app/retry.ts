import { setTimeout as sleep } from 'node:timers/promises';
import { ConflictException } from '@nestjs/common';
import { memory, weightOf } from '../../platform/back-pressure/index.js';
import { MIB } from '../../wire/limits.js';
import { statusEntry, timeOrderedId, type Entry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { taskNotFound } from '../reading/index.js';
import { EndedTask, retryKeyOf, retryOf, type Engine } from '../scheduler/index.js';
import { needsCleanUp, TaskFold, TaskWriter, type Operation } from '../state/index.js';
import type { RecoveryOptions } from './a2a-tasks.js';
import { foundDone } from './found-done.js';
import { familyRefusal, ruleOutRetry, sortChildren } from './retry-children.js';
import { RetryCopy } from './retry-copy.js';
import { idsMadeBy, planRetry, type RetryPlan } from './retry-plan.js';

/** How long a retry waits for the failed task's undos, and for its children to be canceled. */
const CLEAN_UP_MS = 10_000;

/** Gives the id of the task that retries this one, which it makes unless there is one. */
export async function retryTask(engine: Engine, id: string, options: RecoveryOptions): Promise<string> {
  const { log, services } = engine;
  // Whoever made a retry may have died before noting that.
  let as = await retryOf(log, id);
  if (as !== undefined) assertNothingDone(as, options);
  else {
    // The old log and its copy.
    const permit = await memory.requests.take(2 * log.knownWeight(id));
    try {
      let { fold, entries } = await readWhole(log, id);
      const end = Date.now() + CLEAN_UP_MS;
      for (
        let pause = 10;
        fold.status.state === 'TASK_STATE_FAILED' && needsCleanUp(fold) && Date.now() < end;
        pause = Math.min(2 * pause, 500)
      ) {
        await sleep(pause);
        ({ fold, entries } = await readWhole(log, id));
      }
      permit.resize(2 * weightOf(entries));
      as = await makeRetry(engine, fold, entries, options);
    } finally {
      permit.release();
    }
  }
  const failed = await log.latest(id);
  if (!failed) throw taskNotFound();
  const action: Entry = { type: 'action', action: 'retried', by: options.by, at: Date.now(), as };
  await new EndedTask(failed, services).add(action, ({ actions }) => actions.some((one) => one.as === as));
  return as;
}

async function makeRetry(
  engine: Engine,
  failed: TaskFold,
  entries: Entry[],
  { by, force, done = {} }: RecoveryOptions,
): Promise<string> {
  const { log } = engine;
  if (failed.actions.some(({ as }) => as))
    throw new ConflictException('The task has been retried, and that retry has been deleted.');
  const { successors, replaced } = await sortChildren(log, failed);
  const plan = planRetry(failed, successors, Object.keys(done));
  const refusal = plan.refusal ?? (await familyRefusal(log, failed, replaced));
  const outcomes = foundDone(failed, plan.doubts, done, engine.services.codec);
  if (refusal && !(force && refusal.force)) throw new ConflictException(refusal.message);
  const skill = !engine.catalog.isRemoved(failed.agentId, failed.skill) && engine.skillOf(failed);
  if (!skill)
    throw new ConflictException(
      `Version ${failed.skill?.version} of the skill "${failed.skill?.id}" is no longer served.`,
    );
  for (const child of replaced)
    if (child.status.state === 'TASK_STATE_FAILED') await ruleOutRetry(log, child, by);
  const { storage } = engine.services;
  const id = timeOrderedId();
  const copy = new RetryCopy(failed, id, storage);
  const writer = new TaskWriter(new TaskFold());
  try {
    for (const entry of entries) {
      const copied = await copy.of(entry);
      if (copied) writer.add(copied);
    }
    for (const entry of changesOf(plan, outcomes, successors, failed, id)) writer.add(entry);
    writer.add(statusEntry(writer.fold, 'TASK_STATE_SUBMITTED'));
    if ((await engine.commit(writer, { skill, messageKey: retryKeyOf(failed.id) })).outcome === 'written')
      return id;
  } catch (error) {
    // Nothing has gone to the store, and a file without its task is never found again.
    if (writer.hasPending) await storage?.remove(id).catch(() => undefined);
    throw error;
  }

  // Someone else was first.
  await storage?.remove(id);
  const first = await retryOf(log, failed.id);
  if (!first) throw new ConflictException("The task's parent has been retried, and has made its call anew.");
  assertNothingDone(first, { done });
  return first;
}

/** What follows the copied entries in the retry `id`. */
function changesOf(
  { reopened, renewed, dropped }: RetryPlan,
  outcomes: Entry[],
  successors: Record<string, string>,
  failed: TaskFold,
  id: string,
): Entry[] {
  const keysOf = (operations: Operation[]): string[] => operations.map(({ key }) => key);
  const undone = renewed.filter(({ undo }) => undo);
  const earlier = Object.entries(failed.retry?.successors ?? {}).map(
    ([old, last]) => [old, successors[last] ?? last] as const,
  );
  return [
    { type: 'dropped', keys: keysOf(dropped) },
    { type: 'reopened', keys: keysOf([...reopened, ...renewed]), inPassing: keysOf(undone) },
    ...outcomes,
    {
      type: 'retry',
      of: failed.id,
      keysOf: failed.retry?.keysOf ?? failed.id,
      exceptions: Object.fromEntries([
        ...failed.journal.owners,
        ...renewed.map(({ key }) => [key, id] as const),
      ]),
      successors: { ...Object.fromEntries(earlier), ...successors },
      undoneIds: [...(failed.retry?.undoneIds ?? []), ...idsMadeBy(undone, failed)],
    },
  ];
}

/** The retry that there is would not get these results. */
function assertNothingDone(retryId: string, { done = {} }: RecoveryOptions): void {
  if (Object.keys(done).length > 0)
    throw new ConflictException(
      `The task has been retried as ${retryId}. Give \`done\` to that one, if its step is in doubt.`,
    );
}

async function readWhole(log: TaskLog, id: string): Promise<{ fold: TaskFold; entries: Entry[] }> {
  const head = await log.head(id);
  const fold = new TaskFold();
  const entries: Entry[] = [];
  while (!head || entries.length < head.version) {
    const page = head && (await log.read(id, entries.length, 4 * MIB));
    if (!page?.entries.length) throw taskNotFound();
    for (const entry of page.entries) {
      entries.push(entry);
      fold.apply(entry, 0);
    }
  }
  return { fold, entries };
}

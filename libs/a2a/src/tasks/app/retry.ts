import { setTimeout as sleep } from 'node:timers/promises';
import { ConflictException } from '@nestjs/common';
import { memory, weightOf } from '../../platform/back-pressure/index.js';
import { MIB } from '../../wire/limits.js';
import { stateInWords } from '../../wire/states.js';
import type { Caller } from '../caller.js';
import { digest, isWithin, statusEntry, timeOrderedId, type Entry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { taskNotFound } from '../reading/index.js';
import { EndedTask, type Engine } from '../scheduler/index.js';
import {
  isDone,
  isWork,
  needsCleanUp,
  pendingUndos,
  TaskFold,
  TaskWriter,
  type Operation,
} from '../state/index.js';
import { operationName } from './records.js';
import { RetryCopy } from './retry-copy.js';

/** How long a retry waits for the failed task's undos, and for its children to be canceled. */
const CLEAN_UP_MS = 10_000;

/** What a retry of a failed task would do. */
export interface RetryPlan {
  /** Why it is refused. With `force` it is done all the same. */
  refusal?: { message: string; force: boolean };
  /** What is done again with its old idempotency keys, what with new ones, and what no run has to come to any more. */
  reopened: Operation[];
  renewed: Operation[];
  dropped: Operation[];
}

/** A retry reopens what ended the task, and does undone work again. A failure that the handler went on from stays. */
export function planRetry(fold: TaskFold): RetryPlan {
  const { journal, error, status } = fold;
  const { all } = journal;
  const names = (operations: Operation[]): string =>
    operations.map((one) => JSON.stringify(operationName(fold, one))).join(', ');
  const hasFailed = ({ outcome }: Operation): boolean => Boolean(outcome?.error ?? outcome?.failed);
  const isFatal = ({ key, call }: Operation): boolean =>
    isWithin(error?.stepKey ?? '', key) || (call?.taskId !== undefined && call.taskId === error?.childId);
  const fatal = all.filter((one) => hasFailed(one) && isFatal(one));
  const failures = [...new Set([...fatal, ...journal.lastFailures()])];

  // A child that came to nothing is called anew, from its first message.
  const taskIdOf = ({ call, question }: Operation): string => call?.taskId ?? question?.child?.taskId ?? '';
  const givenUp = new Set(all.filter((one) => hasFailed(one) && !failures.includes(one)).map(taskIdOf));
  const lost = new Set([
    ...journal.abandoned,
    ...failures.filter(({ outcome }) => outcome?.failed).map(taskIdOf),
  ]);
  const undone = journal.undoable().filter(isDone);
  const isRenewed = (one: Operation): boolean =>
    (taskIdOf(one) !== '' && lost.has(taskIdOf(one)) && !givenUp.has(taskIdOf(one))) ||
    undone.some(({ key }) => isWithin(one.key, key));
  const renewed = all.filter(isRenewed);
  const reopened = failures.filter((one) => !isRenewed(one));

  // What a retry has inherited is older than a step that it did in passing, wherever in the order that stands.
  const follows = (one: Operation, { position, inPassing }: Operation): boolean =>
    one.after >= position && !(inPassing && one.position <= fold.retriedAt);
  const dropped = all.filter(
    (one) =>
      fatal.some((failure) => follows(one, failure)) && !fatal.some(({ key }) => isWithin(one.key, key)),
  );
  const later = dropped.filter((one) => isWork(one) && !one.parent && !isRenewed(one));
  const notUndone = undone.filter(({ undo }) => undo?.state !== 'done');
  const committed = renewed.filter(({ kind, commit }) => kind === 'child' && commit);
  const outdated = outdatedBy(undone, fold).filter((one) => !isRenewed(one) && !dropped.includes(one));
  const refusals: [unknown, boolean, string][] = [
    [
      status.state !== 'TASK_STATE_FAILED',
      false,
      `The task is ${stateInWords(status.state)}, and only a failed one can be retried.`,
    ],
    [
      pendingUndos(fold)[0],
      false,
      `The undo of ${names(pendingUndos(fold))} is not over. Retry the task when it is.`,
    ],
    [
      notUndone[0],
      true,
      `The undo of ${names(notUndone)} did not succeed. Once that work is taken back, force: true does it again.`,
    ],
    [
      committed[0],
      true,
      `The task of ${names(committed)} has passed a commit, which a new call would do again. Retry that task ` +
        `(${committed.map(taskIdOf).join(', ')}) instead, or once its work is taken back, pass force: true.`,
    ],
    [
      error?.uncertain && !fold.hasWork,
      true,
      'The task was cut short with no step on record, so its work may be done. If it is not, force: true runs it again.',
    ],
    [
      outdated[0],
      true,
      `${names(outdated)} may be about the work of ${names(undone)}, which has been undone, and would not come again for ` +
        'the new work. If it still holds, force: true retries the task with it. If not, start a new task.',
    ],
    [
      later[0],
      true,
      `${names(later)} began after ${names(fatal.slice(-1))} had failed, and may have made up for it. ` +
        'If that is not so, force: true retries the task all the same.',
    ],
  ];
  const [, force = false, message] = refusals.find(([applies]) => applies) ?? [];
  return { refusal: message === undefined ? undefined : { message, force }, reopened, renewed, dropped };
}

/**
 * What may tell of work that has been undone, as "the charge succeeded" does: any event that came after such a step, and
 * any later result which holds an id that the step made.
 */
function outdatedBy(undone: Operation[], { journal, input }: TaskFold): Operation[] {
  const idsIn = (value: unknown): string[] =>
    (JSON.stringify(value).match(/[\w-]{4,}/g) ?? []).filter((word) => /\d/.test(word));
  const idsOf = ({ outcome }: Operation): string[] => idsIn([outcome?.value, outcome?.encoded]);
  const known = new Set(idsIn(input.parts.map(({ text, data }) => [text, data])));
  const made = new Set<string>();
  const first = Math.min(...undone.map(({ position }) => position));
  return journal.all.filter((one) => {
    const ids = isWork(one) ? idsOf(one).filter((id) => !known.has(id)) : [];
    if (undone.includes(one)) for (const id of ids) made.add(id);
    else for (const id of ids) if (!made.has(id)) known.add(id);
    if (one.position <= first || one.parent) return false;
    return one.outcome?.event !== undefined || ids.some((id) => made.has(id));
  });
}

/** The id of the task that retries this one, if there is one. */
export function retryOf(log: TaskLog, id: string): Promise<string | undefined> {
  return log.index.findMessage(digest(['retry', id]));
}

/** Gives the id of the task that retries this one, which it makes unless there is one. */
export async function retryTask(
  engine: Engine,
  id: string,
  by: Caller | undefined,
  force: boolean,
): Promise<string> {
  const { log, services } = engine;
  // Whoever made a retry may have died before noting that.
  let as = await retryOf(log, id);
  if (as === undefined) {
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
      as = await makeRetry(engine, fold, entries, force);
    } finally {
      permit.release();
    }
  }
  const failed = await log.latest(id);
  if (!failed) throw taskNotFound();
  const action: Entry = { type: 'action', action: 'retried', by, at: Date.now(), as };
  await new EndedTask(failed, services).add(action, ({ actions }) => actions.some((one) => one.as === as));
  return as;
}

async function makeRetry(
  engine: Engine,
  failed: TaskFold,
  entries: Entry[],
  force: boolean,
): Promise<string> {
  const { refusal, reopened, renewed, dropped } = planRetry(failed);
  if (refusal && !(force && refusal.force)) throw new ConflictException(refusal.message);
  const skill = !engine.catalog.isRemoved(failed.agentId, failed.skill) && engine.skillOf(failed);
  if (!skill)
    throw new ConflictException(
      `Version ${failed.skill?.version} of the skill "${failed.skill?.id}" is no longer served.`,
    );
  const { storage } = engine.services;
  const id = timeOrderedId();
  const copy = new RetryCopy(failed, id, storage);
  const writer = new TaskWriter(new TaskFold());
  for (const entry of entries) {
    const copied = await copy.of(entry);
    if (copied) writer.add(copied);
  }
  const keysOf = (operations: Operation[]): string[] => operations.map(({ key }) => key);
  const exceptions = Object.fromEntries([
    ...failed.journal.owners,
    ...renewed.map(({ key }) => [key, id] as const),
  ]);
  writer.add({ type: 'dropped', keys: keysOf(dropped) });
  writer.add({
    type: 'reopened',
    keys: keysOf([...reopened, ...renewed]),
    inPassing: keysOf(renewed.filter(({ undo }) => undo)),
  });
  writer.add({ type: 'retry', of: failed.id, keysOf: failed.retry?.keysOf ?? failed.id, exceptions });
  writer.add(statusEntry(writer.fold, 'TASK_STATE_SUBMITTED'));
  if (
    (await engine.commit(writer, { skill, messageKey: digest(['retry', failed.id]) })).outcome === 'written'
  )
    return id;

  // Someone else was first.
  await storage?.remove(id);
  return (await retryOf(engine.log, failed.id)) ?? Promise.reject(taskNotFound());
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

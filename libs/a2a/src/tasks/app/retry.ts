import { ConflictException, Logger } from '@nestjs/common';
import { MIB } from '../../wire/limits.js';
import { stateInWords } from '../../wire/states.js';
import type { Caller } from '../caller.js';
import { EndedTask, type Engine } from '../scheduler/index.js';
import { digest, statusEntry, stepNames, timeOrderedId, type Entry } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { memory, weightOf } from '../../back-pressure/index.js';
import { taskNotFound } from '../reading/index.js';
import { TaskFold, TaskWriter } from '../state/index.js';
import { RetryCopy } from './retry-copy.js';
import { planRetry } from './retry-plan.js';

/** Gives the id of the task that retries this one, which it makes unless there is one. */
export async function retryTask(engine: Engine, id: string, by: Caller | undefined): Promise<string> {
  const { log, services } = engine;
  const messageKey = digest(['retry', id]);
  const note = async (failed: TaskFold, as: string): Promise<string> => {
    const action: Entry = { type: 'action', action: 'retried', by, at: Date.now(), as };
    await new EndedTask(failed, services).add(action, ({ actions }) => actions.some((one) => one.as === as));
    return as;
  };
  const existing = await log.index.findMessage(messageKey);
  if (existing) {
    // Whoever made it may have died before noting that.
    const failed = await log.latest(id);
    if (!failed) throw taskNotFound();
    return note(failed, existing);
  }

  // The old log and its copy.
  const hold = await memory.requests.take(2 * log.knownWeight(id));
  try {
    const { fold, entries } = await readWhole(log, id);
    hold.resize(2 * weightOf(entries));
    return await note(fold, await makeRetry(engine, fold, entries, messageKey));
  } finally {
    hold.release();
  }
}

async function makeRetry(
  engine: Engine,
  failed: TaskFold,
  entries: Entry[],
  messageKey: string,
): Promise<string> {
  assertRetriable(failed);
  const skill = engine.skillOf(failed);
  if (!skill) {
    throw new ConflictException(
      `Version ${failed.skill?.version} of the skill "${failed.skill?.id}" is no longer served.`,
    );
  }
  const { storage } = engine.services;
  const id = timeOrderedId();
  const { redo, afresh, resent, openCalls, overtaken } = planRetry(failed, entries);
  const copy = new RetryCopy(failed, id, redo, storage);
  const writer = new TaskWriter(new TaskFold());
  for (const entry of entries) {
    const copied = await copy.of(entry);
    if (copied) writer.add(copied);
  }
  const exceptions = { ...failed.retry?.exceptions, ...Object.fromEntries(afresh.map((key) => [key, id])) };
  writer.add({
    type: 'retry',
    of: failed.id,
    keysOf: failed.retry?.keysOf ?? failed.id,
    exceptions,
    openCalls,
  });
  writer.add(statusEntry(writer.fold, 'TASK_STATE_SUBMITTED'));
  if ((await engine.commit(writer, { skill, messageKey })).outcome === 'written') {
    for (const key of overtaken) warnOfOvertaken(failed.id, key);
    if (resent.length > 0)
      new Logger('A2A').warn(
        `The retry of task ${failed.id} sends a message again that brought no response. An agent that does not know a repeated message may do its work twice.`,
      );
    return id;
  }

  // Someone else was first.
  await storage?.remove(id);
  return (await engine.log.index.findMessage(messageKey)) ?? Promise.reject(taskNotFound());
}

/** The log cannot tell a step that only reported the failure from one that made up for it. */
function warnOfOvertaken(taskId: string, key: string): void {
  new Logger('A2A').warn(
    `The retry of task ${taskId} runs the step ${JSON.stringify(stepNames(key).at(-1))} again, though other steps ` +
      'began after it had failed. What they did still stands: check that none of them took its place or took work back.',
  );
}

function assertRetriable({ status, replay }: TaskFold): void {
  if (status.state !== 'TASK_STATE_FAILED')
    throw new ConflictException(
      `The task is ${stateInWords(status.state)}, and only a failed one can be retried.`,
    );
  const undone = [...replay.steps.values()].find(
    ({ undo, state }) => undo && state !== 'failed' && state !== 'retrying',
  );
  if (!undone) return;
  throw new ConflictException(
    `The step ${JSON.stringify(stepNames(undone.key).at(-1))} has an undo, so its result no longer holds. Start a new task.`,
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

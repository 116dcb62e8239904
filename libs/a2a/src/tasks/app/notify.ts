import { ConflictException } from '@nestjs/common';
import { exactCopy } from '../../content/json-loss.js';
import { jsonCopy, type JsonValue } from '../../wire/json.js';
import { isFinal, isWaiting } from '../../wire/states.js';
import { InvalidInputException } from '../exceptions.js';
import { digest, type Entry } from '../format/index.js';
import { taskTooLarge } from '../intake/index.js';
import { taskNotFound } from '../reading/index.js';
import { retryOf, type Engine } from '../scheduler/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskWrite } from '../store.js';
import { undoneIdIn } from './retry-plan.js';

interface Notice {
  name: string;
  data: unknown;
  key: string | undefined;
}

/** What an event needs to know of its task. */
function glanceAt(fold: TaskFold, name: string, data: unknown) {
  const { id, agentId, contextId, skill, version, bytes, stuck, journal, status } = fold;
  const waits: { key: string; checked?: boolean }[] = [];
  for (const { kind, key, checked, name: own } of journal.open)
    if (kind === 'event' && own === name) waits.push({ key, checked });
  return {
    id,
    agentId,
    contextId,
    skill,
    version,
    bytes,
    keysOf: fold.retry?.keysOf,
    undoneId: undoneIdIn(data, fold),
    hasEnded: isFinal(status.state),
    /** No run holds the task, and this event would not wake it. */
    sleepsOn:
      (fold.isSuspended || isWaiting(status.state)) &&
      !stuck &&
      waits.length === 0 &&
      !fold.isUnexpected(name),
    /** Those that would take it. */
    waits: journal.nextEvent(name) ? [] : waits,
  };
}

/**
 * Adds an event after whatever the task has come to, and tells whether the task may need waking for it. Its alarm
 * is then due. A run that holds the task finds the event by itself.
 */
export async function notifyTask(engine: Engine, id: string, notice: Notice): Promise<boolean> {
  const { log, services, runs } = engine;
  const { name, key } = notice;
  if (typeof name !== 'string' || name === '')
    throw new TypeError('notify() takes the id of a task, and the name of an event.');
  const data = exactCopy(notice.data, 'The data of notify()', true) as JsonValue | undefined;
  const live = runs.of(id);
  const running = live?.isOpen ? glanceAt(live.fold, name, data) : undefined;
  const head = running ? undefined : await log.head(id);
  const task = running ?? (head && (await log.view(head, (fold) => glanceAt(fold, name, data))));
  const messageKey = key === undefined ? undefined : digest(['event', task?.keysOf ?? id, name, key]);

  let objection: Error | undefined;
  if (task && !task.hasEnded) {
    const at = services.clock.now();
    const entry: Entry = { type: 'event', name, data, at };
    const text = JSON.stringify(entry);
    const bytes = Buffer.byteLength(text);
    const { limits } = services;
    objection =
      task.bytes + bytes > limits.taskBytes ? taskTooLarge(limits) : await judge(engine, task, data);
    const add = async (where: Pick<TaskWrite, 'after' | 'alarmAt'>): Promise<boolean> => {
      const write = { taskId: id, entries: [text], messageKey, ...where };
      return (await log.append(() => ({ task, write, entries: [entry], bytes }))).outcome !== 'conflict';
    };
    if (!objection && head && task.sleepsOn && (await add({ after: task.version }))) return false;
    if (!objection && (await add({ after: 'unfinished', alarmAt: at }))) return !runs.of(id)?.isOpen;
  }
  // A sender that repeats itself hears the same as the first time, though its event may have ended the task.
  if (messageKey !== undefined && (await log.index.findMessage(messageKey)) !== undefined) return false;
  // Whoever sends the event was given the id of the first task.
  const retry = await retryOf(log, id);
  if (retry) return notifyTask(engine, retry, notice);
  throw (
    objection ?? (task ? new ConflictException('The task has ended, so it takes no event.') : taskNotFound())
  );
}

/** What the open `waitFor` that would take this event has against it. */
async function judge(
  engine: Engine,
  task: ReturnType<typeof glanceAt>,
  data: JsonValue | undefined,
): Promise<Error | undefined> {
  const { waits, undoneId } = task;
  if (undoneId)
    return new ConflictException(
      `The event is about ${undoneId}, which was undone before the task was retried.`,
    );
  if (waits.length === 0 || !waits.every(({ checked }) => checked)) return undefined;

  const hooks = await engine.hooksOf(
    task,
    waits.map(({ key }) => key),
  );
  const verdicts = await Promise.all(
    waits.map(async ({ key }) => hooks?.get(key)?.contract?.parse(jsonCopy(data) ?? null)),
  );
  const [first] = verdicts;
  return first && !first.ok && verdicts.every((one) => one?.ok === false)
    ? new InvalidInputException(first.problems)
    : undefined;
}

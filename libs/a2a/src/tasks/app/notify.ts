import { ConflictException } from '@nestjs/common';
import { exactCopy } from '../../content/json-loss.js';
import { jsonCopy, type JsonValue } from '../../wire/json.js';
import { A2aError } from '../../wire/errors.js';
import { isFinal } from '../../wire/states.js';
import { InvalidInputException } from '../exceptions.js';
import { digest, type Entry } from '../format/index.js';
import { taskNotFound } from '../reading/index.js';
import type { Engine } from '../scheduler/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskWrite } from '../store.js';
import { recall } from '../workflow/index.js';
import { retryOf } from './retry.js';

interface Notice {
  name: string;
  data: unknown;
  key: string | undefined;
}

/**
 * Adds an event after whatever the task has come to. Its alarm rings at once, which wakes a task that waits for
 * it; a run that holds the task finds the event by itself.
 */
export async function notifyTask(engine: Engine, id: string, notice: Notice): Promise<void> {
  const { log, services, runs } = engine;
  const { name, key } = notice;
  if (typeof name !== 'string' || name === '')
    throw new TypeError('notify() takes the id of a task, and the name of an event.');
  const data = exactCopy(notice.data, 'The data of notify()') as JsonValue | undefined;
  const live = runs.of(id);
  const fold = live?.isOpen ? live.fold : await log.latest(id);
  const messageKey = key === undefined ? undefined : digest(['event', fold?.retry?.keysOf ?? id, name, key]);
  // A sender that repeats itself hears the same as the first time, though its event may have ended the task.
  const isRepeat = async (): Promise<boolean> =>
    messageKey !== undefined && (await log.index.findMessage(messageKey)) !== undefined;

  let refusal: Error = fold
    ? new ConflictException('The task has ended, so it takes no event.')
    : taskNotFound();
  if (fold && !isFinal(fold.status.state)) {
    const at = services.clock.now();
    const entry: Entry = { type: 'event', name, data, at };
    const text = JSON.stringify(entry);
    const bytes = Buffer.byteLength(text);
    const { taskBytes } = services.limits;
    const objection =
      fold.bytes + bytes > taskBytes
        ? new A2aError('TooLarge', `The task would grow past limits.taskBytes (${taskBytes} bytes).`)
        : await judge(engine, fold, name, data);
    const write: TaskWrite = { taskId: id, after: 'unfinished', entries: [text], messageKey, alarmAt: at };
    const result = objection
      ? undefined
      : await log.append(() => ({ task: fold, write, entries: [entry], bytes }));
    if (result && result.outcome !== 'conflict') return;
    refusal = objection ?? refusal;
  }
  if (await isRepeat()) return;
  // Whoever sends the event was given the id of the first task.
  const retry = await retryOf(log, id);
  if (retry) return notifyTask(engine, retry, notice);
  throw refusal;
}

/** What the open `waitFor` that would take this event has against it. */
async function judge(
  engine: Engine,
  fold: TaskFold,
  name: string,
  data: JsonValue | undefined,
): Promise<Error | undefined> {
  const { runs, catalog, log, services } = engine;
  const { id, journal } = fold;
  const open = fold.hasOperations && !journal.nextEvent(name) ? [...journal.open] : [];
  const waits = open.filter((one) => one.kind === 'event' && one.name === name);
  if (waits.length === 0 || !waits.every(({ checked }) => checked)) return undefined;

  let hooks = [runs.of(id)?.hooks, runs.hooks.get(id)].find((known) =>
    waits.every(({ key }) => known?.has(key)),
  );
  const skill = catalog.find(fold.agentId, fold.skill);
  if (!hooks && skill && !fold.stuck) {
    const own = await log.latest(id);
    hooks = own && (await recall(skill, own, services));
  }
  const verdicts = await Promise.all(
    waits.map(async ({ key }) => hooks?.get(key)?.contract?.parse(jsonCopy(data) ?? null)),
  );
  const [first] = verdicts;
  return first && !first.ok && verdicts.every((one) => one?.ok === false)
    ? new InvalidInputException(first.problems)
    : undefined;
}

import { ConflictException } from '@nestjs/common';
import { exactCopy } from '../../content/json-loss.js';
import { A2aError } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import { isFinal } from '../../wire/states.js';
import { type Engine } from '../scheduler/index.js';
import { digest, type Entry } from '../format/index.js';
import { taskNotFound } from '../reading/index.js';
import type { TaskWrite } from '../store.js';

/**
 * Adds an event after whatever the task has come to. Its alarm rings at once, which wakes a task that waits for
 * it; a run that holds the task finds the event by itself.
 */
export async function notifyTask(
  { log, services }: Engine,
  id: string,
  { name, data, key }: { name: string; data: unknown; key: string | undefined },
): Promise<void> {
  if (typeof name !== 'string' || name === '')
    throw new TypeError('notify() takes the id of a task, and the name of an event.');
  const fold = await log.latest(id);
  if (!fold) throw taskNotFound();

  const at = services.clock.now();
  const json = exactCopy(data, 'The data of notify()') as JsonValue | undefined;
  const entry: Entry = { type: 'event', name, data: json, at };
  const text = JSON.stringify(entry);
  const bytes = Buffer.byteLength(text);
  const messageKey = key === undefined ? undefined : digest(['event', id, name, key]);
  const write: TaskWrite = { taskId: id, after: 'unfinished', entries: [text], messageKey, alarmAt: at };
  const { taskBytes } = services.limits;
  const fits = fold.bytes + bytes <= taskBytes;
  const result = fits && (await log.append(() => ({ task: fold, write, entries: [entry], bytes })));
  if (result && result.outcome !== 'conflict') return;
  // A sender that repeats itself hears the same as the first time, though its event may have ended the task.
  if (messageKey && (await log.index.findMessage(messageKey))) return;
  if (fits || isFinal(fold.status.state))
    throw new ConflictException('The task has ended, so it takes no event.');
  throw new A2aError('TooLarge', `The task would grow past limits.taskBytes (${taskBytes} bytes).`);
}

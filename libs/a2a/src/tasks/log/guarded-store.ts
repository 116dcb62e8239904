import { Logger } from '@nestjs/common';
import { A2aError } from '../../wire/errors.js';
import type { TaskStore } from '../store.js';

/** All but `open` and `close`, which no caller waits for. */
const METHODS = [
  'append',
  'read',
  'heads',
  'list',
  'count',
  'findMessage',
  'remove',
  'renew',
  'overdue',
  'webhooks',
  'saveWebhook',
  'advanceWebhook',
  'deleteWebhook',
  'overdueWebhooks',
  'takeAlarms',
  'setAlarm',
] as const;

export type GuardedStore = Pick<TaskStore, (typeof METHODS)[number]>;

/** The store, with each of its failures made into the 503 that callers get. */
export function guardedStore(store: TaskStore): GuardedStore {
  const missing = (['open', 'close', ...METHODS] as const).filter(
    (name) => typeof store[name] !== 'function',
  );
  if (missing.length > 0) {
    throw new TypeError(
      `The store of A2aModule lacks ${missing.join(', ')}. Implement all of TaskStore, and check it with ` +
        'describeTaskStore from nest-a2a/testing.',
    );
  }
  const logger = new Logger('A2aStore');
  let failedAt = 0;
  async function call(method: keyof TaskStore, ...args: unknown[]): Promise<unknown> {
    try {
      return await (store[method] as (...args: unknown[]) => Promise<unknown>)(...args);
    } catch (cause) {
      if (Date.now() - failedAt > 10_000) logger.error(`The task store failed: ${String(cause)}`);
      failedAt = Date.now();
      throw new A2aError('Unavailable', 'The task store is unavailable. Try again shortly.', { cause });
    }
  }
  return Object.fromEntries(METHODS.map((name) => [name, call.bind(undefined, name)])) as GuardedStore;
}

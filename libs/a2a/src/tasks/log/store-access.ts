import { Logger } from '@nestjs/common';
import { A2aError } from '../../wire/errors.js';
import type { TaskStore } from '../store.js';

type Part<Method extends keyof TaskStore> = Pick<TaskStore, Method>;

/** What is known of tasks without their logs. */
export type TaskIndex = Part<'heads' | 'list' | 'count' | 'findMessage' | 'remove'>;
export type LeaseTable = Part<'renew' | 'overdue'>;
export type AlarmTable = Part<'takeAlarms' | 'setAlarm'>;
export type WebhookTable = Part<
  'webhooks' | 'saveWebhook' | 'advanceWebhook' | 'deleteWebhook' | 'overdueWebhooks'
>;

/** The store in parts, one for each kind of user. A failure of the store becomes the 503 that callers get. */
export class StoreAccess {
  readonly entries = this.part('append', 'read');
  readonly index: TaskIndex = this.part('heads', 'list', 'count', 'findMessage', 'remove');
  readonly leases: LeaseTable = this.part('renew', 'overdue');
  readonly webhooks: WebhookTable = this.part(
    'webhooks',
    'saveWebhook',
    'advanceWebhook',
    'deleteWebhook',
    'overdueWebhooks',
  );
  readonly alarms: AlarmTable = this.part('takeAlarms', 'setAlarm');
  private readonly logger = new Logger('A2aStore');
  private failedAt = 0;

  constructor(private readonly store: TaskStore) {
    const { entries, index, leases, webhooks, alarms } = this;
    const needed = ['open', 'close', ...[entries, index, leases, webhooks, alarms].flatMap(Object.keys)];
    const missing = needed.filter((method) => typeof store[method as keyof TaskStore] !== 'function');
    if (missing.length > 0) {
      throw new TypeError(
        `The store of A2aModule lacks ${missing.join(', ')}. Implement all of TaskStore, and check it with ` +
          'describeTaskStore from nest-a2a/testing.',
      );
    }
  }

  private part<Method extends keyof TaskStore>(...methods: Method[]): Part<Method> {
    const guarded = methods.map((method) => [method, (...args: unknown[]) => this.call(method, args)]);
    return Object.fromEntries(guarded) as Part<Method>;
  }

  private async call(method: keyof TaskStore, args: unknown[]): Promise<unknown> {
    try {
      return await (this.store[method] as (...args: unknown[]) => Promise<unknown>)(...args);
    } catch (cause) {
      if (Date.now() - this.failedAt > 10_000) this.logger.error(`The task store failed: ${String(cause)}`);
      this.failedAt = Date.now();
      throw new A2aError('Unavailable', 'The task store is unavailable. Try again shortly.', { cause });
    }
  }
}

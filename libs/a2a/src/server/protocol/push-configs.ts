import { randomUUID } from 'node:crypto';
import { OutboundRefusedError } from '../../platform/outbound/outbound.js';
import type { Push } from '../push/push.js';
import { configOf, newWebhook, notesAfterMove, type WebhookConfig } from '../push/webhook.js';
import { inEmptyContext } from '../../tasks/empty-context.js';
import { digest } from '../../tasks/format/index.js';
import type { RunServices } from '../../tasks/workflow/index.js';
import type { StoredWebhook, TaskHead } from '../../tasks/store.js';
import { traceHeaders } from '../../platform/telemetry/spans.js';
import { A2aError, invalidParam } from '../../wire/errors.js';
import type { ProtocolVersion, PushConfig } from '../../wire/types.js';

type Registration = PushConfig & Pick<WebhookConfig, 'admitted'>;

/** The webhooks on a task that the caller may open. */
export class PushConfigs {
  constructor(
    private readonly services: RunServices,
    private readonly push: Push | undefined,
  ) {}

  assertSupported(): void {
    if (!this.push)
      throw new A2aError('PushNotificationNotSupported', 'This agent does not send push notifications.');
  }

  /**
   * Checks a config, and has `save` store its record. A new webhook starts from the task at `task.version`.
   * If `save` rejects, the one that it would have replaced stays.
   */
  async register<T>(
    task: Pick<TaskHead, 'id' | 'version'>,
    config: Registration,
    version: ProtocolVersion,
    isNewTask: boolean,
    save: (webhook: StoredWebhook) => Promise<T>,
  ): Promise<T> {
    this.assertSupported();
    const { outbound, limits } = this.services;
    const { url, token, authentication, admitted } = config;
    await outbound.check(url).catch((error: unknown) => {
      throw error instanceof OutboundRefusedError
        ? invalidParam('url', `is refused: ${error.message}`)
        : error;
    });

    const existing = isNewTask ? [] : await this.stored(task.id);
    // Clients resend a config with no id on every turn. Deriving the id makes copies that race meet as well.
    const id =
      config.id ??
      existing.find((one) => configOf(one).url === url)?.id ??
      digest([task.id, url]).slice(0, 22);
    const replaced = existing.find((one) => one.id === id);
    if (!replaced && existing.length >= limits.webhooks) throw this.tooMany();
    const made: WebhookConfig = {
      url,
      token,
      authentication,
      version,
      trace: traceHeaders(),
      admitted,
      from: task.version,
    };
    const saved = await save(newWebhook(task.id, id, made));
    // A message's run has started by now, and its reply must not fall behind. If this fails, the next delivery sees the move.
    if (replaced) inEmptyContext(() => void this.startOverIfMoved(task.id, id).catch(() => undefined));
    return saved;
  }

  async create(head: TaskHead, config: Registration, version: ProtocolVersion): Promise<PushConfig> {
    const { log, limits } = this.services;
    const webhook = await this.register(head, config, version, false, async (made) => {
      await log.webhooks.saveWebhook(made);
      // A task that has ended has no next delivery.
      await this.startOverIfMoved(head.id, made.id);
      return made;
    });
    // Requests that race all pass the first check. A new record is known by its lease.
    const all = await this.stored(head.id);
    if (all.length > limits.webhooks && all.some(({ lease }) => lease === webhook.lease)) {
      await this.delete(head.id, webhook.id);
      throw this.tooMany();
    }
    this.push?.request(head);
    return toConfig(webhook);
  }

  /** Without `id`, which 0.3 allows, the task's first config. */
  async get(taskId: string, id: string | undefined): Promise<PushConfig> {
    const webhook = (await this.stored(taskId)).find((one) => id === undefined || one.id === id);
    if (!webhook) throw new A2aError('TaskNotFound', 'The task has no such push notification config.');
    return toConfig(webhook);
  }

  async list(
    taskId: string,
    pageSize: number | undefined,
    pageToken = '',
  ): Promise<{ configs: PushConfig[]; nextPageToken: string }> {
    if (!/^\d*$/.test(pageToken)) throw invalidParam('pageToken', 'is not one that a listing gave');
    const all = await this.stored(taskId);
    const start = Number(pageToken);
    const end = pageSize ? start + pageSize : all.length;
    return {
      configs: all.slice(start, end).map(toConfig),
      nextPageToken: end < all.length ? String(end) : '',
    };
  }

  delete(taskId: string, id: string): Promise<void> {
    return this.services.log.webhooks.deleteWebhook(taskId, id);
  }

  /** The new receiver should not sit out the pause that the old one's failures have earned. */
  private async startOverIfMoved(taskId: string, id: string): Promise<void> {
    const { log } = this.services;
    for (;;) {
      const webhook = (await this.stored(taskId)).find((one) => one.id === id);
      const notes = webhook && notesAfterMove(webhook);
      if (!notes) return;
      const progress = { cursor: 0, notes: JSON.stringify(notes), dueAt: Date.now(), lease: randomUUID() };
      if (await log.webhooks.advanceWebhook(webhook, progress)) break;
    }
    const head = await log.head(taskId);
    if (head) this.push?.request(head);
  }

  private async stored(taskId: string): Promise<StoredWebhook[]> {
    const webhooks = await this.services.log.webhooks.webhooks(taskId);
    return webhooks.sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  private tooMany(): A2aError {
    return new A2aError(
      'InvalidParams',
      `The task is at limits.webhooks (${this.services.limits.webhooks}). Delete one first.`,
    );
  }
}

function toConfig(webhook: StoredWebhook): PushConfig {
  const { url, token, authentication } = configOf(webhook);
  return { id: webhook.id, taskId: webhook.taskId, url, token, authentication };
}

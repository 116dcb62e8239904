import { OutboundRefusedError } from '../outbound/outbound.js';
import type { Push } from '../push/push.js';
import { configOf, newWebhook } from '../push/webhook.js';
import { digest } from '../tasks/format/index.js';
import type { RunServices } from '../tasks/run/index.js';
import type { StoredWebhook, TaskHead } from '../tasks/store.js';
import { traceHeaders } from '../telemetry/spans.js';
import { A2aError, invalidParam } from '../wire/errors.js';
import type { ProtocolVersion, PushConfig } from '../wire/types.js';

/** The webhooks on a task that the caller may open. */
export class PushConfigs {
  constructor(
    private readonly services: RunServices,
    private readonly push: Push | undefined,
  ) {}

  get isSupported(): boolean {
    return this.push !== undefined;
  }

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
    config: PushConfig,
    version: ProtocolVersion,
    isNewTask: boolean,
    save: (webhook: StoredWebhook) => Promise<T>,
  ): Promise<T> {
    this.assertSupported();
    const { outbound, limits, log } = this.services;
    const { url, token, authentication } = config;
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
    const webhook = newWebhook(
      task.id,
      id,
      { url, token, authentication, version, trace: traceHeaders() },
      task.version,
    );
    if (!replaced || (configOf(replaced).url === url && configOf(replaced).version === version))
      return save(webhook);

    // Another endpoint, or another protocol version, has seen nothing yet, so the old progress has to go.
    await this.delete(task.id, id);
    try {
      return await save(webhook);
    } catch (error) {
      const isGone = (await this.stored(task.id)).every((one) => one.id !== id);
      if (isGone) await log.webhooks.saveWebhook(replaced);
      throw error;
    }
  }

  async create(head: TaskHead, config: PushConfig, version: ProtocolVersion): Promise<PushConfig> {
    const { log, limits } = this.services;
    const webhook = await this.register(head, config, version, false, async (made) => {
      await log.webhooks.saveWebhook(made);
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

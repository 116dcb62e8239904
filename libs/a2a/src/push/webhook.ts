import { randomUUID } from 'node:crypto';
import type { StoredWebhook } from '../tasks/store.js';
import type { ProtocolVersion, PushConfig } from '../wire/types.js';

// These two types are part of the stored format.

export interface WebhookConfig extends Omit<PushConfig, 'id' | 'taskId'> {
  /** The version that it was registered in, which is the one that it gets. */
  version: ProtocolVersion;
  /** The trace of the request that registered it, which its deliveries join. */
  trace?: Record<string, string>;
}

export interface DeliveryNotes {
  /** The version of the task with which the delivery under way ends. It is fixed, so that a retry sends the same. */
  through?: number;
  /** The next delivery is the whole task, as the first is. */
  snapshot?: boolean;
  /** Failed attempts at the delivery under way. */
  failures?: number;
}

/** A new webhook, which begins with a snapshot of the task at `version`. */
export function newWebhook(
  taskId: string,
  id: string,
  config: WebhookConfig,
  version: number,
): StoredWebhook {
  const notes: DeliveryNotes = { snapshot: true, through: version };
  return {
    taskId,
    id,
    config: JSON.stringify(config),
    cursor: 0,
    notes: JSON.stringify(notes),
    dueAt: Date.now(),
    lease: randomUUID(),
  };
}

export function configOf(webhook: StoredWebhook): WebhookConfig {
  return JSON.parse(webhook.config) as WebhookConfig;
}

export function notesOf(webhook: StoredWebhook): DeliveryNotes {
  return JSON.parse(webhook.notes) as DeliveryNotes;
}

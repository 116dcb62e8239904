import { randomUUID } from 'node:crypto';
import { digest } from '../../tasks/format/index.js';
import { isSameOwner, type Owner } from '../../tasks/caller.js';
import type { StoredWebhook, TaskHead } from '../../tasks/store.js';
import type { ProtocolVersion, PushConfig } from '../../wire/types.js';

// These two types are part of the stored format.

export interface WebhookConfig extends Omit<PushConfig, 'id' | 'taskId'> {
  /** The version that it was registered in, which is the one that it gets. */
  version: ProtocolVersion;
  /** The trace of the request that registered it, which its deliveries join. */
  trace?: Record<string, string>;
  /** The version of the task at which it was registered. A receiver that has had nothing yet begins there. */
  from: number;
  /** For one made before its task had a skill: whom each skill's guards took its registrant for. Format 1 has only the id. */
  admitted?: Record<string, Owner | string | null>;
}

export interface DeliveryNotes {
  /** The version of the task with which the delivery under way ends. It is fixed, so that a retry sends the same. */
  through?: number;
  /** The next delivery is the whole task, as the first is. */
  snapshot?: boolean;
  /** Failed attempts at the delivery under way. */
  failures?: number;
  /** The receiver that the progress is of. */
  receiver?: string;
}

/** Another URL, or another version of the protocol, has seen nothing of what went to this one. */
function receiverOf({ url, version }: WebhookConfig): string {
  return digest([url, version]).slice(0, 16);
}

/**
 * Saving a webhook over another replaces only the config, in one step. Whoever then finds that the progress is
 * another receiver's starts it over with these notes, so no order of saves can leave the two at odds.
 */
export function notesAfterMove(webhook: StoredWebhook): DeliveryNotes | undefined {
  const { config, notes } = read(webhook);
  const receiver = receiverOf(config);
  if (notes.receiver === receiver) return undefined;
  // A receiver that has had deliveries before must never see their numbers go back.
  return { snapshot: true, through: Math.max(config.from, webhook.cursor, notes.through ?? 0), receiver };
}

/** Whether the task has since been given to a skill, or an owner, that the webhook's registrant may not hear of. */
export function hasLostAccess({ admitted }: WebhookConfig, head: TaskHead): boolean {
  if (!admitted || !head.skill) return false;
  const registrant = admitted[head.skill.id];
  return registrant && typeof registrant === 'object'
    ? !isSameOwner(registrant, head)
    : registrant !== head.callerId;
}

/** A new webhook, which begins with a snapshot of the task. */
export function newWebhook(taskId: string, id: string, config: WebhookConfig): StoredWebhook {
  const notes: DeliveryNotes = { snapshot: true, through: config.from, receiver: receiverOf(config) };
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
  return read(webhook).config;
}

export function notesOf(webhook: StoredWebhook): DeliveryNotes {
  return read(webhook).notes;
}

/** Format 1 has webhooks with no `from`, whose notes name no receiver: their progress is that of the config's own. */
function read(webhook: StoredWebhook): { config: WebhookConfig; notes: DeliveryNotes } {
  const config = JSON.parse(webhook.config) as WebhookConfig;
  const notes = JSON.parse(webhook.notes) as DeliveryNotes;
  if (config.from !== undefined) return { config, notes };
  return { config: { ...config, from: 0 }, notes: { receiver: receiverOf(config), ...notes } };
}

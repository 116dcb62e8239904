import type { SkillRef, StoredWebhook, TaskHead, TaskWrite, WebhookProgress } from '../../tasks/store.js';
import type { TaskState } from '../../wire/types.js';
import { searchable } from '../search.js';
import { STORED_STATES, type TaskRow, type WebhookRow } from './tables.js';
import { escapeText, fromKeyed, toKeyed, unescapeText } from './text.js';

/** A reader that joins in the middle of a run loads all of it, so runs stay small. */
const RUN_LENGTH = 32 * 1024;

const STATES = Object.fromEntries(Object.entries(STORED_STATES).map(([state, stored]) => [stored, state]));

export type NewWebhookRow = Omit<WebhookRow, 'task_version'>;

/** A write in the terms of the tables. */
export interface RowWrite {
  id: string;
  /** `null` follows any unfinished version. */
  after: number | null;
  /** The number of entries. */
  added: number;
  /** The columns of the task that change. */
  head: Partial<TaskRow>;
  /** The text of each log row, and how many of the write's entries there are up to its end. */
  runs: string[];
  ends: number[];
  message_key: string | null;
  webhook: NewWebhookRow | null;
}

/** A time as a whole number that both databases take, also where it was fractional or infinite. */
export function toTime(ms: number): number {
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, Math.ceil(ms)));
}

/** Neighbours in batches that are no larger than `most`, but for one item alone. */
export function inBatches<T>(items: T[], sizeOf: (item: T) => number, most: number): T[][] {
  const batches: T[][] = [];
  for (let start = 0, end = 0; start < items.length; start = end) {
    let size = sizeOf(items[end++]!);
    while (end < items.length && (size += sizeOf(items[end]!)) <= most) end++;
    batches.push(items.slice(start, end));
  }
  return batches;
}

export function toRowWrite(write: TaskWrite): RowWrite {
  const { entries } = write;
  const runs: string[] = [];
  const ends: number[] = [];
  for (const run of inBatches(entries, (entry) => entry.length, RUN_LENGTH)) {
    runs.push(run.join('\n'));
    ends.push((ends.at(-1) ?? 0) + run.length);
  }
  return {
    id: escapeText(write.taskId),
    after: write.after === 'unfinished' ? null : write.after,
    added: entries.length,
    head: changedColumns(write),
    runs,
    ends,
    message_key: write.messageKey === undefined ? null : escapeText(write.messageKey),
    webhook: write.webhook ? toWebhookRow(write.webhook) : null,
  };
}

export function changedColumns({
  after,
  create,
  head,
  alarmAt,
}: Omit<TaskWrite, 'taskId' | 'entries'>): Partial<TaskRow> {
  const row: Partial<TaskRow> = {};
  if (alarmAt !== undefined) row.alarm_at = alarmAt === null ? null : toTime(alarmAt);
  if (!head) return row;
  if (after === 0 && create) {
    const context = toKeyed(create.contextId);
    row.agent_id = escapeText(create.agentId);
    row.context_key = context.key;
    row.long_context_id = context.long;
  }
  if (head.callerId !== undefined) {
    const caller = head.callerId === null ? null : toKeyed(head.callerId);
    row.caller_key = caller && caller.key;
    row.long_caller_id = caller && caller.long;
  }
  if (head.tenant !== undefined) {
    const tenant = head.tenant === null ? null : toKeyed(head.tenant);
    row.tenant_key = tenant && tenant.key;
    row.long_tenant = tenant && tenant.long;
  }
  if (head.assignees !== undefined) {
    const keys = [...new Set(head.assignees)].map((one) => toKeyed(one).key);
    row.assignees = keys.length > 0 ? JSON.stringify(keys) : null;
  }
  if (head.answeredBy !== undefined) row.answered_by = head.answeredBy;
  if (head.attention !== undefined) row.attention = head.attention;
  if (head.summary !== undefined) row.summary = searchable(head.summary);
  if (head.skill !== undefined) {
    row.skill_id = head.skill && escapeText(head.skill.id);
    row.skill_version = head.skill && head.skill.version;
  }
  if (head.state !== undefined) row.state = STORED_STATES[head.state];
  if (head.updatedAt !== undefined) row.updated_at = toTime(head.updatedAt);
  if (head.lease !== undefined) row.lease = head.lease === null ? null : escapeText(head.lease);
  if (head.dueAt !== undefined) row.due_at = head.dueAt === null ? null : toTime(head.dueAt);
  return row;
}

export function toSkill(row: Pick<TaskRow, 'skill_id' | 'skill_version'>): SkillRef | null {
  return row.skill_id === null
    ? null
    : { id: unescapeText(row.skill_id), version: Number(row.skill_version) };
}

export function toHead(row: TaskRow): TaskHead {
  const head: TaskHead = {
    id: unescapeText(row.id),
    agentId: unescapeText(row.agent_id),
    contextId: fromKeyed(row.context_key, row.long_context_id),
    skill: toSkill(row),
    callerId: row.caller_key === null ? null : fromKeyed(row.caller_key, row.long_caller_id),
    tenant: row.tenant_key === null ? null : fromKeyed(row.tenant_key, row.long_tenant),
    answeredBy: row.answered_by,
    attention: row.attention,
    state: STATES[row.state] as TaskState,
    updatedAt: Number(row.updated_at),
    version: row.version,
    lease: row.lease === null ? null : unescapeText(row.lease),
    dueAt: row.due_at === null ? null : Number(row.due_at),
  };
  if (row.alarm_at !== null) head.alarmAt = Number(row.alarm_at);
  return head;
}

export function toProgressColumns(
  progress: WebhookProgress,
): Pick<WebhookRow, 'delivered_version' | 'notes' | 'due_at' | 'lease'> {
  return {
    delivered_version: progress.cursor,
    notes: progress.notes,
    due_at: progress.dueAt === null ? null : toTime(progress.dueAt),
    lease: escapeText(progress.lease),
  };
}

export function toWebhookRow(webhook: StoredWebhook): NewWebhookRow {
  const id = toKeyed(webhook.id);
  return {
    task_id: escapeText(webhook.taskId),
    id_key: id.key,
    long_webhook_id: id.long,
    config: webhook.config,
    ...toProgressColumns(webhook),
  };
}

export function toWebhook(row: WebhookRow): StoredWebhook {
  return {
    taskId: unescapeText(row.task_id),
    id: fromKeyed(row.id_key, row.long_webhook_id),
    config: row.config,
    cursor: row.delivered_version,
    notes: row.notes,
    dueAt: row.due_at === null ? null : Number(row.due_at),
    lease: unescapeText(row.lease),
  };
}

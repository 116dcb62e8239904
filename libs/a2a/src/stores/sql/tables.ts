import type { AnsweredBy, Attention } from '../../tasks/store.js';
import type { TaskState } from '../../wire/types.js';

/** How each state is spelled in a row. */
export const STORED_STATES = {
  TASK_STATE_SUBMITTED: 'submitted',
  TASK_STATE_WORKING: 'working',
  TASK_STATE_INPUT_REQUIRED: 'input-required',
  TASK_STATE_AUTH_REQUIRED: 'auth-required',
  TASK_STATE_COMPLETED: 'completed',
  TASK_STATE_FAILED: 'failed',
  TASK_STATE_CANCELED: 'canceled',
  TASK_STATE_REJECTED: 'rejected',
} as const satisfies Record<TaskState, string>;

/** The states that `TaskWrite.after: 'unfinished'` may follow, as SQL. */
export const UNFINISHED_SQL = `('submitted', 'working', 'input-required', 'auth-required')`;

/** Whether the task in this row is one that the table of counts holds, as SQL. */
export function isCountedSql(row: string): string {
  return `${row}.caller_key IS NOT NULL AND ${row}.state NOT IN ${UNFINISHED_SQL}`;
}

/** A row's caller and tenant as one text. A quote inside a key has a backslash before it, so this one is unambiguous. */
export function ownerSql(row: string): string {
  return `${row}.caller_key || coalesce(' "' || ${row}.tenant_key, '')`;
}

/** What `shareOf` gives for a row's keys, as SQL. */
export const SHARE_SQL = `coalesce('t' || tenant_key, 'c' || caller_key, '')`;

/** Milliseconds since 1970. `pg` gives a `bigint` column as a string. */
type Time = number | string;

export interface TaskRow {
  id: string;
  agent_id: string;
  context_key: string;
  long_context_id: string | null;
  caller_key: string | null;
  long_caller_id: string | null;
  skill_id: string | null;
  skill_version: number | null;
  state: string;
  updated_at: Time;
  version: number;
  lease: string | null;
  due_at: Time | null;
  has_webhooks: boolean | number;
  alarm_at: Time | null;
  answered_by: AnsweredBy | null;
  tenant_key: string | null;
  long_tenant: string | null;
  attention: Attention | null;
  /** A JSON list of keys, or `null` for none. The table of assignees follows it. */
  assignees: string | null;
  /** As `searchable` gives it. */
  summary: string | null;
}

/** The columns that a write to an existing task may set. */
export const CHANGING_COLUMNS = [
  ...(['caller_key', 'long_caller_id', 'tenant_key', 'long_tenant', 'skill_id', 'skill_version'] as const),
  ...(['state', 'updated_at', 'lease', 'due_at', 'alarm_at'] as const),
  ...(['answered_by', 'attention', 'assignees', 'summary'] as const),
] satisfies (keyof TaskRow)[];

/** `assigned_at` is a copy of the task's `updated_at`, so that each assignee's rows are in listing order. */
export interface AssigneeRow {
  assignee_key: string;
  assigned_at: Time;
  task_id: string;
}

/** How many finished tasks an identified caller has. On Postgres, several rows may add up to one count. */
export interface CountRow extends Pick<TaskRow, 'agent_id' | 'skill_id' | 'skill_version' | 'state'> {
  /** As `ownerSql` makes it. */
  owner: string;
  count: number;
}

/** A run of neighbouring entries, one a line. `version` is that of the last. */
export interface LogRow {
  task_id: string;
  version: number;
  message_key: string | null;
  entries: string;
}

export type SizedLogRow = Pick<LogRow, 'version' | 'entries'> & { bytes: number };

export interface WebhookRow {
  task_id: string;
  id_key: string;
  long_webhook_id: string | null;
  config: string;
  delivered_version: number;
  /** A copy of the task's version, so that an index can hold just the webhooks that are behind. */
  task_version: number;
  notes: string;
  due_at: Time | null;
  lease: string;
}

export interface Tables {
  heads: TaskRow;
  assignees: AssigneeRow;
  counts: CountRow;
  log: LogRow;
  webhooks: WebhookRow;
}

/** The prefix of every table, index and function. It goes into SQL as it is, hence the narrow form. */
export function checkedPrefix(store: string, prefix = 'a2a_'): string {
  if (/^[a-z_][a-z0-9_]{0,39}$/.test(prefix)) return prefix;
  throw new Error(
    `${store}: tablePrefix ${JSON.stringify(prefix)} is not usable. ` +
      'Give 1 to 40 lower-case letters, digits and underscores, with no digit first.',
  );
}

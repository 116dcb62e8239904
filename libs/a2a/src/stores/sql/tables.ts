import type { AnsweredBy } from '../../tasks/store.js';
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
  // The additions to format 1, which a database may lack.
  alarm_at?: Time | null;
  answered_by?: AnsweredBy | null;
  /** `answered_by` holds only while this is `version`. A process that knows neither column so voids it by writing. */
  answered_version?: number | null;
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
  webhook_key: string;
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
  tasks: TaskRow;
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

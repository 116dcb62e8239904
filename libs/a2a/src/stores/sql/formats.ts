import type { Migration } from './migrations.js';

/** What the two databases spell differently in format 1's tables. */
interface Spelling {
  /** Text that is compared and indexed. */
  key: string;
  time: string;
  /** A column that is false by default. */
  flag: string;
  /** What follows the columns: of the table of tasks, and of the others. */
  tasksOptions?: string;
  tableOptions?: string;
}

export function format1({ key, time, flag, tasksOptions = '', tableOptions = '' }: Spelling): Migration {
  return ({ prefix: p, script }) =>
    script(`
CREATE TABLE ${p}tasks (
  id ${key} PRIMARY KEY,
  agent_id ${key} NOT NULL,
  context_key ${key} NOT NULL,
  caller_key ${key},
  skill_id ${key},
  skill_version INTEGER,
  state ${key} NOT NULL,
  updated_at ${time} NOT NULL,
  version INTEGER NOT NULL,
  lease ${key},
  due_at ${time},
  has_webhooks ${flag},
  long_context_id TEXT,
  long_caller_id TEXT
)${tasksOptions};
CREATE INDEX ${p}tasks_by_agent ON ${p}tasks (agent_id, state, updated_at, id);
CREATE INDEX ${p}tasks_by_caller ON ${p}tasks (caller_key, state, agent_id, updated_at, id)
  WHERE caller_key IS NOT NULL;
CREATE INDEX ${p}tasks_by_context ON ${p}tasks (context_key, state, updated_at, id);
CREATE INDEX ${p}tasks_by_due_time ON ${p}tasks (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE ${p}log (
  task_id ${key} NOT NULL REFERENCES ${p}tasks ON DELETE CASCADE,
  version INTEGER NOT NULL,
  message_key ${key},
  entries TEXT NOT NULL,
  PRIMARY KEY (task_id, version)
)${tableOptions};
CREATE UNIQUE INDEX ${p}log_by_message ON ${p}log (message_key) WHERE message_key IS NOT NULL;

CREATE TABLE ${p}webhooks (
  task_id ${key} NOT NULL REFERENCES ${p}tasks ON DELETE CASCADE,
  webhook_key ${key} NOT NULL,
  delivered_version INTEGER NOT NULL,
  task_version INTEGER NOT NULL,
  due_at ${time},
  lease TEXT NOT NULL,
  notes TEXT NOT NULL,
  config TEXT NOT NULL,
  long_webhook_id TEXT,
  PRIMARY KEY (task_id, webhook_key)
)${tableOptions};
CREATE INDEX ${p}webhooks_by_due_time ON ${p}webhooks (due_at)
  WHERE due_at IS NOT NULL AND delivered_version < task_version;`);
}

/** The indexes that format 2 adds. Each is partial, so a task pays only for those that it can be found by. */
export function format2Indexes(p: string): string {
  const listing = 'state, agent_id, updated_at, id';
  return `
CREATE INDEX IF NOT EXISTS ${p}tasks_by_alarm ON ${p}heads (agent_id, alarm_at) WHERE alarm_at IS NOT NULL;
CREATE INDEX ${p}tasks_by_tenant ON ${p}heads (tenant_key, ${listing}) WHERE tenant_key IS NOT NULL;
CREATE INDEX ${p}tasks_by_answerer ON ${p}heads (answered_by, ${listing}) WHERE answered_by IS NOT NULL;
CREATE INDEX ${p}tasks_by_tenant_inbox ON ${p}heads (tenant_key, answered_by, ${listing})
  WHERE tenant_key IS NOT NULL AND answered_by IS NOT NULL;
CREATE INDEX ${p}tasks_by_attention ON ${p}heads (attention, ${listing}) WHERE attention IS NOT NULL;
CREATE INDEX ${p}tasks_by_tenant_needs ON ${p}heads (tenant_key, attention, ${listing})
  WHERE tenant_key IS NOT NULL AND attention IS NOT NULL;
CREATE INDEX ${p}assignees_by_task ON ${p}assignees (task_id);`;
}

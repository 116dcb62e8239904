import type { Migration } from '../sql/migrations.js';

/** The first makes format 1. Add to the end; `schema.sql` beside this file shows the result. */
export const MIGRATIONS: Migration[] = [
  (p) => `
CREATE TABLE ${p}tasks (
  id TEXT PRIMARY KEY,
  agent_id TEXT NOT NULL,
  context_key TEXT NOT NULL,
  caller_key TEXT,
  skill_id TEXT,
  skill_version INTEGER,
  state TEXT NOT NULL,
  updated_at INTEGER NOT NULL,
  version INTEGER NOT NULL,
  lease TEXT,
  due_at INTEGER,
  has_webhooks INTEGER NOT NULL DEFAULT 0,
  long_context_id TEXT,
  long_caller_id TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX ${p}tasks_by_agent ON ${p}tasks (agent_id, state, updated_at, id);
CREATE INDEX ${p}tasks_by_caller ON ${p}tasks (caller_key, state, agent_id, updated_at, id)
  WHERE caller_key IS NOT NULL;
CREATE INDEX ${p}tasks_by_context ON ${p}tasks (context_key, state, updated_at, id);
CREATE INDEX ${p}tasks_by_due_time ON ${p}tasks (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE ${p}log (
  task_id TEXT NOT NULL REFERENCES ${p}tasks ON DELETE CASCADE,
  version INTEGER NOT NULL,
  message_key TEXT,
  entries TEXT NOT NULL,
  PRIMARY KEY (task_id, version)
) STRICT;
CREATE UNIQUE INDEX ${p}log_by_message ON ${p}log (message_key) WHERE message_key IS NOT NULL;

CREATE TABLE ${p}webhooks (
  task_id TEXT NOT NULL REFERENCES ${p}tasks ON DELETE CASCADE,
  webhook_key TEXT NOT NULL,
  delivered_version INTEGER NOT NULL,
  task_version INTEGER NOT NULL,
  due_at INTEGER,
  lease TEXT NOT NULL,
  notes TEXT NOT NULL,
  config TEXT NOT NULL,
  long_webhook_id TEXT,
  PRIMARY KEY (task_id, webhook_key)
) STRICT;
CREATE INDEX ${p}webhooks_by_due_time ON ${p}webhooks (due_at)
  WHERE due_at IS NOT NULL AND delivered_version < task_version;`,
];

/** The additions to format 1. */
export function additions(p: string): string {
  return `
ALTER TABLE ${p}tasks ADD COLUMN alarm_at INTEGER;
ALTER TABLE ${p}tasks ADD COLUMN answered_by TEXT;
ALTER TABLE ${p}tasks ADD COLUMN answered_version INTEGER;
CREATE INDEX ${p}tasks_by_alarm ON ${p}tasks (agent_id, alarm_at) WHERE alarm_at IS NOT NULL;`;
}

CREATE TABLE a2a_log (
  task_id TEXT NOT NULL REFERENCES a2a_tasks ON DELETE CASCADE,
  version INTEGER NOT NULL,
  message_key TEXT,
  entries TEXT NOT NULL,
  PRIMARY KEY (task_id, version)
) STRICT;

CREATE UNIQUE INDEX a2a_log_by_message ON a2a_log (message_key) WHERE message_key IS NOT NULL;

CREATE TABLE a2a_migrations (format integer PRIMARY KEY);

CREATE TABLE a2a_tasks (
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
, alarm_at INTEGER, answered_by TEXT, answered_version INTEGER) STRICT, WITHOUT ROWID;

CREATE INDEX a2a_tasks_by_agent ON a2a_tasks (agent_id, state, updated_at, id);

CREATE INDEX a2a_tasks_by_caller ON a2a_tasks (caller_key, state, agent_id, updated_at, id)
  WHERE caller_key IS NOT NULL;

CREATE INDEX a2a_tasks_by_context ON a2a_tasks (context_key, state, updated_at, id);

CREATE INDEX a2a_tasks_by_due_time ON a2a_tasks (due_at) WHERE due_at IS NOT NULL;

CREATE INDEX a2a_tasks_by_alarm ON a2a_tasks (agent_id, alarm_at) WHERE alarm_at IS NOT NULL;

CREATE TABLE a2a_webhooks (
  task_id TEXT NOT NULL REFERENCES a2a_tasks ON DELETE CASCADE,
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

CREATE INDEX a2a_webhooks_by_due_time ON a2a_webhooks (due_at)
  WHERE due_at IS NOT NULL AND delivered_version < task_version;

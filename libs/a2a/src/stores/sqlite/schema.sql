CREATE TABLE a2a_assignees (
  assignee_key TEXT NOT NULL,
  assigned_at INTEGER NOT NULL,
  task_id TEXT NOT NULL REFERENCES a2a_heads ON DELETE CASCADE,
  PRIMARY KEY (assignee_key, assigned_at, task_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX a2a_assignees_by_task ON a2a_assignees (task_id);

CREATE TABLE a2a_counts (
  owner TEXT NOT NULL,
  agent_id TEXT NOT NULL,
  skill_id TEXT,
  skill_version INTEGER,
  state TEXT NOT NULL,
  count INTEGER NOT NULL
) STRICT;

CREATE UNIQUE INDEX a2a_counts_by_owner
  ON a2a_counts (owner, agent_id, state, coalesce(skill_id, ''), coalesce(skill_version, -1));

CREATE TABLE "a2a_heads" (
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
, alarm_at INTEGER, answered_by TEXT, tenant_key TEXT, long_tenant TEXT, attention TEXT, assignees TEXT, summary TEXT) STRICT, WITHOUT ROWID;

CREATE INDEX a2a_tasks_by_agent ON "a2a_heads" (agent_id, state, updated_at, id);

CREATE INDEX a2a_tasks_by_caller ON "a2a_heads" (caller_key, state, agent_id, updated_at, id)
  WHERE caller_key IS NOT NULL;

CREATE INDEX a2a_tasks_by_context ON "a2a_heads" (context_key, state, updated_at, id);

CREATE INDEX a2a_tasks_by_due_time ON "a2a_heads" (due_at) WHERE due_at IS NOT NULL;

CREATE TRIGGER a2a_uncount BEFORE DELETE ON a2a_heads WHEN old.caller_key IS NOT NULL AND old.state NOT IN ('submitted', 'working', 'input-required', 'auth-required') BEGIN
INSERT INTO a2a_counts SELECT t.caller_key || coalesce(' "' || t.tenant_key, ''), agent_id, skill_id, skill_version, state, -1 * count(*)
FROM a2a_heads AS t WHERE id = old.id AND t.caller_key IS NOT NULL AND t.state NOT IN ('submitted', 'working', 'input-required', 'auth-required') GROUP BY 1, 2, 3, 4, 5
ON CONFLICT DO UPDATE SET count = count + excluded.count;
DELETE FROM a2a_counts WHERE owner = old.caller_key || coalesce(' "' || old.tenant_key, '') AND count = 0;
END;

CREATE INDEX a2a_tasks_by_alarm ON a2a_heads (agent_id, alarm_at) WHERE alarm_at IS NOT NULL;

CREATE INDEX a2a_tasks_by_tenant ON a2a_heads (tenant_key, state, agent_id, updated_at, id) WHERE tenant_key IS NOT NULL;

CREATE INDEX a2a_tasks_by_answerer ON a2a_heads (answered_by, state, agent_id, updated_at, id) WHERE answered_by IS NOT NULL;

CREATE INDEX a2a_tasks_by_tenant_inbox ON a2a_heads (tenant_key, answered_by, state, agent_id, updated_at, id)
  WHERE tenant_key IS NOT NULL AND answered_by IS NOT NULL;

CREATE INDEX a2a_tasks_by_attention ON a2a_heads (attention, state, agent_id, updated_at, id) WHERE attention IS NOT NULL;

CREATE INDEX a2a_tasks_by_tenant_needs ON a2a_heads (tenant_key, attention, state, agent_id, updated_at, id)
  WHERE tenant_key IS NOT NULL AND attention IS NOT NULL;

CREATE TABLE a2a_log (
  task_id TEXT NOT NULL REFERENCES "a2a_heads" ON DELETE CASCADE,
  version INTEGER NOT NULL,
  message_key TEXT,
  entries TEXT NOT NULL,
  PRIMARY KEY (task_id, version)
) STRICT;

CREATE UNIQUE INDEX a2a_log_by_message ON a2a_log (message_key) WHERE message_key IS NOT NULL;

CREATE TABLE a2a_migrations (format integer PRIMARY KEY);

CREATE TABLE a2a_webhooks (
  task_id TEXT NOT NULL REFERENCES "a2a_heads" ON DELETE CASCADE,
  id_key TEXT NOT NULL,
  delivered_version INTEGER NOT NULL,
  task_version INTEGER NOT NULL,
  due_at INTEGER,
  lease TEXT NOT NULL,
  notes TEXT NOT NULL,
  config TEXT NOT NULL,
  long_webhook_id TEXT,
  PRIMARY KEY (task_id, id_key)
) STRICT;

CREATE INDEX a2a_webhooks_by_due_time ON a2a_webhooks (due_at)
  WHERE due_at IS NOT NULL AND delivered_version < task_version;

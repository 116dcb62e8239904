import { FILLED, fillHeads } from '../sql/fill-heads.js';
import { format2Indexes } from '../sql/indexes.js';
import type { Migration, Session } from '../sql/migrations.js';
import { isCountedSql, ownerSql } from '../sql/tables.js';

/** The first makes format 1. Add to the end; `schema.sql` beside this file shows the result. */
export const MIGRATIONS: Migration[] = [(session) => session.script(format1(session.prefix)), toFormat2];

/** Adds the tasks that match `where`, each `step` times, to the counts of their owners. */
function countSql(p: string, step: string, where: string): string {
  return `
INSERT INTO ${p}counts SELECT ${ownerSql('t')}, agent_id, skill_id, skill_version, state, ${step} * count(*)
FROM ${p}heads AS t WHERE ${where} AND ${isCountedSql('t')} GROUP BY 1, 2, 3, 4, 5
ON CONFLICT DO UPDATE SET count = count + excluded.count`;
}

/** The two new names make every write of a format 1 process fail. */
async function toFormat2(session: Session): Promise<void> {
  const p = session.prefix;
  // Format 1 comes with and without the columns for alarms.
  const alarms = await session.rows(`SELECT 1 FROM pragma_table_info('${p}tasks') WHERE name = 'alarm_at'`);
  const add = (...columns: string[]): string =>
    columns.map((column) => `ALTER TABLE ${p}heads ADD COLUMN ${column};`).join('\n');
  await session.script(`
ALTER TABLE ${p}tasks RENAME TO ${p}heads;
ALTER TABLE ${p}webhooks RENAME COLUMN webhook_key TO id_key;
${
  alarms.length > 0
    ? `ALTER TABLE ${p}heads DROP COLUMN answered_version;
      UPDATE ${p}heads SET answered_by = NULL WHERE answered_by IS NOT NULL;`
    : add('alarm_at INTEGER', 'answered_by TEXT')
}
${add('tenant_key TEXT', 'long_tenant TEXT', 'attention TEXT', 'assignees TEXT', 'summary TEXT')}

CREATE TABLE ${p}assignees (
  assignee_key TEXT NOT NULL,
  assigned_at INTEGER NOT NULL,
  task_id TEXT NOT NULL REFERENCES ${p}heads ON DELETE CASCADE,
  PRIMARY KEY (assignee_key, assigned_at, task_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE ${p}counts (
  owner TEXT NOT NULL,
  agent_id TEXT NOT NULL,
  skill_id TEXT,
  skill_version INTEGER,
  state TEXT NOT NULL,
  count INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX ${p}counts_by_owner
  ON ${p}counts (owner, agent_id, state, coalesce(skill_id, ''), coalesce(skill_version, -1));

CREATE TRIGGER ${p}uncount BEFORE DELETE ON ${p}heads WHEN ${isCountedSql('old')} BEGIN${countSql(p, '-1', 'id = old.id')};
DELETE FROM ${p}counts WHERE owner = ${ownerSql('old')} AND count = 0;
END;`);
  await fillHeads(session, {
    ids: 'SELECT value FROM json_each($1)',
    update: `UPDATE ${p}heads AS t SET ${FILLED.map((column) => `${column} = value ->> '${column}'`).join(', ')}
      FROM json_each($1) WHERE t.id = value ->> 'id'`,
    rekey: `UPDATE ${p}log SET message_key = value ->> 'message_key'
      FROM json_each($1) WHERE task_id = value ->> 'task_id' AND version = value ->> 'version'`,
  });
  await session.script(`${format2Indexes(p)}
INSERT INTO ${p}assignees SELECT value, updated_at, t.id FROM ${p}heads AS t, json_each(assignees)
WHERE answered_by = 'app';${countSql(p, '1', 'true')}`);
}

function format1(p: string): string {
  return `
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
  WHERE due_at IS NOT NULL AND delivered_version < task_version;`;
}

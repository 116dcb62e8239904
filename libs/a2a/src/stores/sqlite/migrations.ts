import { FILLED, fillHeads } from '../sql/fill-heads.js';
import { format1, format2Indexes } from '../sql/formats.js';
import type { Migration, Session } from '../sql/migrations.js';
import { isCountedSql, ownerSql } from '../sql/tables.js';

const SPELLING = {
  key: 'TEXT',
  time: 'INTEGER',
  flag: 'INTEGER NOT NULL DEFAULT 0',
  tasksOptions: ' STRICT, WITHOUT ROWID',
  tableOptions: ' STRICT',
};

/** The first makes format 1. Add to the end; `schema.sql` beside this file shows the result. */
export const MIGRATIONS: Migration[] = [format1(SPELLING), toFormat2];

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

import { FILLED, fillHeads } from '../sql/fill-heads.js';
import { format1, format2Indexes } from '../sql/formats.js';
import type { Migration, Session } from '../sql/migrations.js';
import { isCountedSql, ownerSql } from '../sql/tables.js';
import { functions } from './functions.js';

/** `COLLATE "C"` compares bytes: it is fast, and an upgrade of the system's locales cannot break an index. */
const SPELLING = { key: 'text COLLATE "C"', time: 'bigint', flag: 'boolean NOT NULL DEFAULT false' };

/** The first makes the tables of format 1. Add to the end; `schema.sql` beside this file shows the result. */
export const MIGRATIONS: Migration[] = [format1(SPELLING), toFormat2];

/**
 * Format 1 comes with and without the columns for alarms. The new names make every write of its processes fail.
 * The log loses its foreign key, which cost a query for every row, and a trigger deletes it instead.
 */
async function toFormat2(session: Session): Promise<void> {
  const p = session.prefix;
  await session.script(`
SET LOCAL jit = off;
ALTER TABLE ${p}tasks RENAME TO ${p}heads;
ALTER TABLE ${p}log DROP CONSTRAINT ${p}log_task_id_fkey;
ALTER TABLE ${p}webhooks RENAME COLUMN webhook_key TO id_key;
DROP FUNCTION IF EXISTS ${p}append, ${p}append_with_alarms, ${p}save_webhook;
ALTER TABLE ${p}heads DROP COLUMN IF EXISTS answered_by, DROP COLUMN IF EXISTS answered_version,
  ADD COLUMN IF NOT EXISTS alarm_at bigint;
ALTER TABLE ${p}heads ADD answered_by text COLLATE "C", ADD tenant_key text COLLATE "C", ADD long_tenant text,
  ADD attention text COLLATE "C", ADD assignees text, ADD summary text COLLATE "C";

CREATE TABLE ${p}assignees (
  assignee_key text COLLATE "C",
  assigned_at bigint,
  task_id text COLLATE "C",
  PRIMARY KEY (assignee_key, assigned_at, task_id)
);
CREATE TABLE ${p}counts (
  owner text COLLATE "C" NOT NULL,
  agent_id text COLLATE "C" NOT NULL,
  skill_id text COLLATE "C",
  skill_version integer,
  state text COLLATE "C" NOT NULL,
  count bigint NOT NULL
);
-- Without this, a database that publishes its changes refuses to update a table that has no key.
ALTER TABLE ${p}counts REPLICA IDENTITY FULL;
CREATE INDEX ${p}counts_by_owner ON ${p}counts (owner);
${functions(p)}
${sameRights(p)}`);
  await fillHeads(session, {
    ids: 'SELECT json_array_elements_text($1::json)',
    update: `UPDATE ${p}heads AS t SET ${FILLED.map((column) => `${column} = filled.${column}`).join(', ')}
      FROM json_populate_recordset(NULL::${p}heads, $1::json) AS filled WHERE t.id = filled.id`,
    rekey: `UPDATE ${p}log AS l SET message_key = run.message_key
      FROM json_populate_recordset(NULL::${p}log, $1::json) AS run
      WHERE l.task_id = run.task_id AND l.version = run.version`,
  });
  await session.script(`${format2Indexes(p)}
INSERT INTO ${p}assignees SELECT json_array_elements_text(assignees::json), updated_at, id FROM ${p}heads
WHERE answered_by = 'app';
INSERT INTO ${p}counts SELECT ${ownerSql('t')}, agent_id, skill_id, skill_version, state, count(*)
FROM ${p}heads AS t WHERE ${isCountedSql('t')} GROUP BY 1, 2, 3, 4, 5;
DO $$ BEGIN IF EXISTS (SELECT FROM ${p}heads) THEN ANALYZE ${p}heads; END IF; END $$;`);
}

/** The app may run with another role than the one that migrates, so whoever could write tasks still can. */
function sameRights(p: string): string {
  return `
DO $$
DECLARE
  given record;
BEGIN
  FOR given IN
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = '${p}heads'::regclass
  LOOP
    EXECUTE format('GRANT %s ON ${p}assignees, ${p}counts TO %s', given.privilege_type, given.role);
    CONTINUE WHEN given.privilege_type <> 'INSERT';
    EXECUTE format('GRANT EXECUTE ON FUNCTION ${p}write_batch, ${p}put_webhook, ${p}recount TO %s', given.role);
  END LOOP;
END $$;`;
}

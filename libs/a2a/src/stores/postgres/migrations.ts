import type { Migration } from '../sql/migrations.js';

/** The first makes format 1. Add to the end; `schema.sql` beside this file shows the result. */
export const MIGRATIONS: Migration[] = [(p) => tables(p) + saveWebhook(p) + append(p, FORMAT_1)];

/** What the two functions that append differ in. */
interface AppendVariant {
  name: string;
  /** The columns that a write's head may set. */
  columns: string;
  onCreate: string;
  onUpdate: string;
}

const FORMAT_1: AppendVariant = {
  name: 'append',
  columns: 'caller_key, long_caller_id, skill_id, skill_version, state, updated_at, lease, due_at',
  onCreate: '',
  onUpdate: '',
};

const WITH_ADDITIONS: AppendVariant = {
  name: 'append_with_alarms',
  columns: `${FORMAT_1.columns}, alarm_at, answered_by`,
  onCreate: `
      task.answered_version := w.added;`,
  onUpdate: `
        answered_version = CASE WHEN t.answered_version = t.version OR w.head->>'answered_by' IS NOT NULL
          THEN t.version + w.added END,`,
};

/** The name of the function that takes a batch of writes. */
export function appendFunction(p: string, hasAdditions: boolean): string {
  return p + (hasAdditions ? WITH_ADDITIONS : FORMAT_1).name;
}

/** The additions to format 1. The owner of a large table may have made the columns and the index beforehand. */
export function additions(p: string): string {
  return `
ALTER TABLE ${p}tasks ADD COLUMN IF NOT EXISTS alarm_at bigint, ADD COLUMN IF NOT EXISTS answered_by text,
  ADD COLUMN IF NOT EXISTS answered_version integer;
CREATE INDEX IF NOT EXISTS ${p}tasks_by_alarm ON ${p}tasks (agent_id, alarm_at) WHERE alarm_at IS NOT NULL;
${append(p, WITH_ADDITIONS)}`;
}

/** `COLLATE "C"` compares bytes: it is fast, and an upgrade of the system's locales cannot break an index. */
function tables(p: string): string {
  return `
CREATE TABLE ${p}tasks (
  id text COLLATE "C" PRIMARY KEY,
  agent_id text COLLATE "C" NOT NULL,
  context_key text COLLATE "C" NOT NULL,
  caller_key text COLLATE "C",
  skill_id text COLLATE "C",
  skill_version integer,
  state text COLLATE "C" NOT NULL,
  updated_at bigint NOT NULL,
  version integer NOT NULL,
  lease text COLLATE "C",
  due_at bigint,
  has_webhooks boolean NOT NULL DEFAULT false,
  long_context_id text,
  long_caller_id text
);
CREATE INDEX ${p}tasks_by_agent ON ${p}tasks (agent_id, state, updated_at, id);
CREATE INDEX ${p}tasks_by_caller ON ${p}tasks (caller_key, state, agent_id, updated_at, id)
  WHERE caller_key IS NOT NULL;
CREATE INDEX ${p}tasks_by_context ON ${p}tasks (context_key, state, updated_at, id);
CREATE INDEX ${p}tasks_by_due_time ON ${p}tasks (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE ${p}log (
  task_id text COLLATE "C" NOT NULL REFERENCES ${p}tasks ON DELETE CASCADE,
  version integer NOT NULL,
  message_key text COLLATE "C",
  entries text NOT NULL,
  PRIMARY KEY (task_id, version)
);
CREATE UNIQUE INDEX ${p}log_by_message ON ${p}log (message_key) WHERE message_key IS NOT NULL;

CREATE TABLE ${p}webhooks (
  task_id text COLLATE "C" NOT NULL REFERENCES ${p}tasks ON DELETE CASCADE,
  webhook_key text COLLATE "C" NOT NULL,
  delivered_version integer NOT NULL,
  task_version integer NOT NULL,
  due_at bigint,
  lease text NOT NULL,
  notes text NOT NULL,
  config text NOT NULL,
  long_webhook_id text,
  PRIMARY KEY (task_id, webhook_key)
);
CREATE INDEX ${p}webhooks_by_due_time ON ${p}webhooks (due_at)
  WHERE due_at IS NOT NULL AND delivered_version < task_version;
`;
}

function saveWebhook(p: string): string {
  return `
CREATE FUNCTION ${p}save_webhook(webhook json) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  hook ${p}webhooks := json_populate_record(NULL::${p}webhooks, webhook);
BEGIN
  -- The lock on the task orders this against an append, which so never misses the webhook.
  UPDATE ${p}tasks SET has_webhooks = true WHERE id = hook.task_id RETURNING version INTO hook.task_version;
  IF FOUND THEN
    INSERT INTO ${p}webhooks VALUES (hook.*)
    ON CONFLICT (task_id, webhook_key) DO UPDATE SET config = excluded.config;
  END IF;
END $$;
`;
}

/** Plans are cached, so `enable_seqscan` keeps one made for an empty table from scanning a full one. */
function append(p: string, { name, columns, onCreate, onUpdate }: AppendVariant): string {
  return `
CREATE FUNCTION ${p}${name}(changed_ids text[], new_names text[], writes json)
RETURNS TABLE (outcome text, new_version integer, any_webhooks boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  w record;
  task ${p}tasks;
BEGIN
  -- Every batch takes all its locks first and in one order, so batches cannot deadlock. New task ids and
  -- message keys have no row to lock. A large batch takes one lock for all, as the lock table is small.
  IF cardinality(new_names) > 128 THEN
    PERFORM pg_advisory_xact_lock(hashtext('${p}append'), 0);
  ELSIF cardinality(new_names) > 0 THEN
    PERFORM pg_advisory_xact_lock_shared(hashtext('${p}append'), 0);
    PERFORM pg_advisory_xact_lock(hashtext('${p}name'), hash)
    FROM (SELECT DISTINCT hashtext(name) AS hash FROM unnest(new_names) AS name ORDER BY 1) AS sorted;
  END IF;
  PERFORM FROM ${p}tasks WHERE id = ANY (changed_ids) ORDER BY id FOR NO KEY UPDATE;

  FOR w IN SELECT * FROM json_to_recordset(writes) AS (id text, after integer, added integer, head json,
    runs text[], ends integer[], message_key text, webhook json)
  LOOP
    outcome := 'conflict';
    IF w.message_key IS NOT NULL THEN
      PERFORM FROM ${p}log WHERE message_key = w.message_key;
      IF FOUND THEN
        outcome := 'duplicate';
        RETURN NEXT;
        CONTINUE;
      END IF;
    END IF;

    IF w.after = 0 THEN
      task := json_populate_record(NULL::${p}tasks, w.head);
      task.id := w.id;
      task.version := w.added;${onCreate}
      task.has_webhooks := w.webhook IS NOT NULL;
      INSERT INTO ${p}tasks VALUES (task.*) ON CONFLICT (id) DO NOTHING
      RETURNING version, has_webhooks INTO new_version, any_webhooks;
    ELSE
      UPDATE ${p}tasks AS t SET version = t.version + w.added,${onUpdate}
        (${columns}) = (
          SELECT ${columns}
          FROM json_populate_record(t, w.head))
      WHERE t.id = w.id AND coalesce(t.version = w.after,
        t.state IN ('submitted', 'working', 'input-required', 'auth-required'))
      RETURNING t.version, t.has_webhooks INTO new_version, any_webhooks;
    END IF;

    IF FOUND THEN
      outcome := 'written';
      FOR n IN 1 .. cardinality(w.runs) LOOP
        INSERT INTO ${p}log (task_id, version, message_key, entries)
        VALUES (w.id, new_version - w.added + w.ends[n], CASE n WHEN 1 THEN w.message_key END, w.runs[n]);
      END LOOP;
      IF any_webhooks THEN
        UPDATE ${p}webhooks SET task_version = new_version WHERE task_id = w.id;
      END IF;
      IF w.webhook IS NOT NULL THEN
        PERFORM ${p}save_webhook(w.webhook);
        any_webhooks := true;
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;
`;
}

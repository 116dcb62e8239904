import { CHANGING_COLUMNS, isCountedSql, ownerSql, UNFINISHED_SQL } from '../sql/tables.js';

/** Plans are cached, so `enable_seqscan` keeps one made for an empty table from scanning a full one. */
const SETTINGS =
  'LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan';

/** The functions that write, so that a batch takes one round trip. */
export function functions(p: string): string {
  return saveWebhook(p) + recount(p) + afterDelete(p) + append(p);
}

function saveWebhook(p: string): string {
  return `
CREATE FUNCTION ${p}put_webhook(webhook json) RETURNS void ${SETTINGS} AS $$
DECLARE
  hook ${p}webhooks := json_populate_record(NULL::${p}webhooks, webhook);
BEGIN
  -- The lock on the task orders this against an append, which so never misses the webhook.
  UPDATE ${p}heads SET has_webhooks = true WHERE id = hook.task_id RETURNING version INTO hook.task_version;
  IF FOUND THEN
    INSERT INTO ${p}webhooks VALUES (hook.*)
    ON CONFLICT (task_id, id_key) DO UPDATE SET config = excluded.config;
  END IF;
END $$;
`;
}

function recount(p: string): string {
  return `
CREATE FUNCTION ${p}recount(added ${p}heads[], removed ${p}heads[]) RETURNS void ${SETTINGS} AS $$
DECLARE
  change ${p}counts;
BEGIN
  FOR change IN
    SELECT ${ownerSql('t')}, agent_id, skill_id, skill_version, state, sum(step)
    FROM (SELECT *, 1 AS step FROM unnest(added) UNION ALL SELECT *, -1 FROM unnest(removed)) AS t
    WHERE ${isCountedSql('t')}
    GROUP BY 1, 2, 3, 4, 5 HAVING sum(step) <> 0
  LOOP
    -- Where another batch holds the row, this adds one beside it, so batches never wait for each other here.
    UPDATE ${p}counts SET count = count + change.count WHERE ctid = (
      SELECT ctid FROM ${p}counts WHERE owner = change.owner AND (agent_id, skill_id, skill_version, state)
        IS NOT DISTINCT FROM (change.agent_id, change.skill_id, change.skill_version, change.state)
      LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
      INSERT INTO ${p}counts VALUES (change.*);
    END IF;
    CONTINUE WHEN change.count > 0;
    -- Merging the owner's rows leaves none for an owner that has no task left.
    WITH merged AS (
      DELETE FROM ${p}counts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM ${p}counts WHERE owner = change.owner FOR UPDATE SKIP LOCKED))
      RETURNING *)
    INSERT INTO ${p}counts SELECT owner, agent_id, skill_id, skill_version, state, sum(count) FROM merged
    GROUP BY 1, 2, 3, 4, 5 HAVING sum(count) <> 0;
  END LOOP;
END $$;
`;
}

function afterDelete(p: string): string {
  return `
CREATE FUNCTION ${p}after_delete() RETURNS trigger ${SETTINGS} AS $$
DECLARE
  ids text[] := ARRAY(SELECT id FROM deleted);
BEGIN
  DELETE FROM ${p}log WHERE task_id = ANY (ids);
  DELETE FROM ${p}assignees WHERE task_id = ANY (ids);
  PERFORM ${p}recount('{}', ARRAY(SELECT ROW(t.*)::${p}heads FROM deleted AS t));
  RETURN NULL;
END $$;
CREATE TRIGGER after_delete AFTER DELETE ON ${p}heads REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION ${p}after_delete();
`;
}

/** An ordinary write is one statement, on its head. The log, the counts and the assignees follow once for the batch. */
function append(p: string): string {
  const columns = CHANGING_COLUMNS.join(', ');
  return `
CREATE FUNCTION ${p}write_batch(changed_ids text[], new_hashes integer[], message_keys text[], writes json)
RETURNS TABLE (outcome text, new_version integer, any_webhooks boolean) ${SETTINGS} AS $$
DECLARE
  w record;
  hash integer;
  nothing text;
  task ${p}heads;
  runs ${p}log[] := '{}';
  taken_keys text[] := '{}';
  were_counted ${p}heads[] := '{}';
  to_count text[] := '{}';
  to_assign text[] := '{}';
BEGIN
  -- Every batch takes all its locks first and in one order, so batches cannot deadlock. New task ids and
  -- message keys have no row to lock, so their hashes come sorted.
  -- A large batch takes one lock for all, as the lock table is small.
  -- An assignment runs no query, as PERFORM would.
  IF cardinality(new_hashes) > 128 THEN
    nothing := pg_advisory_xact_lock(hashtext('${p}append'), 0);
  ELSIF cardinality(new_hashes) > 0 THEN
    nothing := pg_advisory_xact_lock_shared(hashtext('${p}append'), 0);
    FOREACH hash IN ARRAY new_hashes LOOP
      nothing := pg_advisory_xact_lock(hashtext('${p}name'), hash);
    END LOOP;
  END IF;
  IF cardinality(changed_ids) > 0 THEN
    FOR task IN SELECT * FROM ${p}heads WHERE id = ANY (changed_ids) ORDER BY id FOR NO KEY UPDATE LOOP
      IF ${isCountedSql('task')} THEN
        were_counted := were_counted || task;
        to_count := to_count || task.id;
      END IF;
      IF task.assignees IS NOT NULL THEN
        to_assign := to_assign || task.id;
      END IF;
    END LOOP;
  END IF;
  IF cardinality(message_keys) > 0 THEN
    taken_keys := ARRAY(SELECT message_key FROM ${p}log WHERE message_key = ANY (message_keys));
  END IF;

  FOR w IN SELECT * FROM json_to_recordset(writes) AS (id text, after integer, added integer, head json,
    runs text[], ends integer[], message_key text, webhook json)
  LOOP
    IF w.message_key = ANY (taken_keys) THEN
      outcome := 'duplicate';
      RETURN NEXT;
      CONTINUE;
    END IF;

    IF w.after = 0 THEN
      task := json_populate_record(NULL::${p}heads, w.head);
      task.id := w.id;
      task.version := w.added;
      task.has_webhooks := w.webhook IS NOT NULL;
      INSERT INTO ${p}heads VALUES (task.*) ON CONFLICT (id) DO NOTHING;
    ELSE
      UPDATE ${p}heads AS t SET version = t.version + w.added,
        (${columns}) = (
          SELECT ${columns}
          FROM json_populate_record(t, w.head))
      WHERE t.id = w.id AND coalesce(t.version = w.after, t.state IN ${UNFINISHED_SQL})
      RETURNING t.* INTO task;
    END IF;

    outcome := CASE WHEN FOUND THEN 'written' ELSE 'conflict' END;
    IF FOUND THEN
      new_version := task.version;
      any_webhooks := task.has_webhooks OR w.webhook IS NOT NULL;
      FOR n IN 1 .. cardinality(w.runs) LOOP
        runs := runs || ROW(w.id, new_version - w.added + w.ends[n], CASE n WHEN 1 THEN w.message_key END,
          w.runs[n])::${p}log;
      END LOOP;
      IF w.message_key IS NOT NULL THEN
        taken_keys := taken_keys || w.message_key;
      END IF;
      IF ${isCountedSql('task')} THEN
        to_count := to_count || task.id;
      END IF;
      IF task.assignees IS NOT NULL THEN
        to_assign := to_assign || task.id;
      END IF;
      IF task.has_webhooks THEN
        UPDATE ${p}webhooks SET task_version = new_version WHERE task_id = w.id;
      END IF;
      IF w.webhook IS NOT NULL THEN
        PERFORM ${p}put_webhook(w.webhook);
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;

  INSERT INTO ${p}log SELECT * FROM unnest(runs);
  IF cardinality(to_assign) > 0 THEN
    DELETE FROM ${p}assignees WHERE task_id = ANY (to_assign);
    INSERT INTO ${p}assignees SELECT json_array_elements_text(assignees::json), updated_at, id
    FROM ${p}heads WHERE id = ANY (to_assign);
  END IF;
  IF cardinality(to_count) > 0 THEN
    PERFORM ${p}recount(ARRAY(SELECT t FROM ${p}heads AS t WHERE id = ANY (to_count)), were_counted);
  END IF;
END $$;
`;
}

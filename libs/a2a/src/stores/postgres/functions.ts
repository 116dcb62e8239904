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

/** Starting a statement costs more than a row does. So the writes are applied to copies, and each table is written once. */
function append(p: string): string {
  const columns = ['version', 'has_webhooks', ...CHANGING_COLUMNS];
  return `
CREATE FUNCTION ${p}write_batch(task_ids text[], new_hashes integer[], message_keys text[], writes json)
RETURNS TABLE (outcome text, new_version integer, any_webhooks boolean) ${SETTINGS} AS $$
DECLARE
  w record;
  hash integer;
  nothing text;
  place integer;
  task ${p}heads;
  stored ${p}heads[] := '{}';
  changed ${p}heads[] := '{}';
  runs ${p}log[] := '{}';
  taken_keys text[] := '{}';
  webhook json;
  webhooks json[] := '{}';
  hooked text[] := '{}';
  to_assign text[] := '{}';
  is_counted boolean := false;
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
  -- A task has the same place in stored and changed as its id has in task_ids.
  FOR task IN SELECT * FROM ${p}heads WHERE id = ANY (task_ids) ORDER BY id FOR NO KEY UPDATE LOOP
    stored[array_position(task_ids, task.id)] := task;
  END LOOP;
  IF cardinality(message_keys) > 0 THEN
    taken_keys := ARRAY(SELECT message_key FROM ${p}log WHERE message_key = ANY (message_keys));
  END IF;

  FOR w IN SELECT * FROM json_to_recordset(writes) AS (id text, after integer, added integer, head json,
    runs text[], ends integer[], message_key text, webhook json)
  LOOP
    place := array_position(task_ids, w.id);
    task := coalesce(changed[place], stored[place]);
    outcome := CASE WHEN w.message_key = ANY (taken_keys) THEN 'duplicate'
      WHEN coalesce(coalesce(task.version, 0) = w.after, task.state IN ${UNFINISHED_SQL}) THEN 'written'
      ELSE 'conflict' END;
    IF outcome = 'written' THEN
      task := json_populate_record(task, w.head);
      new_version := coalesce(task.version, 0) + w.added;
      any_webhooks := task.has_webhooks IS TRUE OR w.webhook IS NOT NULL;
      task.id := w.id;
      task.version := new_version;
      task.has_webhooks := any_webhooks;
      changed[place] := task;
      FOR n IN 1 .. cardinality(w.runs) LOOP
        runs := runs || ROW(w.id, new_version - w.added + w.ends[n], CASE n WHEN 1 THEN w.message_key END,
          w.runs[n])::${p}log;
      END LOOP;
      IF w.message_key IS NOT NULL THEN
        taken_keys := taken_keys || w.message_key;
      END IF;
      is_counted := is_counted OR (${isCountedSql('task')}) OR (${isCountedSql('(stored[place])')}) IS TRUE;
      IF coalesce(task.assignees, (stored[place]).assignees) IS NOT NULL THEN
        to_assign := to_assign || w.id;
      END IF;
      IF any_webhooks THEN
        hooked := hooked || w.id;
      END IF;
      IF w.webhook IS NOT NULL THEN
        webhooks := webhooks || w.webhook;
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;

  INSERT INTO ${p}heads SELECT * FROM unnest(changed) WHERE id IS NOT NULL
  ON CONFLICT (id) DO UPDATE SET ${columns.map((column) => `${column} = excluded.${column}`).join(',\n    ')};
  INSERT INTO ${p}log SELECT * FROM unnest(runs);
  IF cardinality(hooked) > 0 THEN
    UPDATE ${p}webhooks AS h SET task_version = (changed[array_position(task_ids, h.task_id)]).version
    WHERE h.task_id = ANY (hooked);
    FOREACH webhook IN ARRAY webhooks LOOP
      PERFORM ${p}put_webhook(webhook);
    END LOOP;
  END IF;
  IF cardinality(to_assign) > 0 THEN
    DELETE FROM ${p}assignees WHERE task_id = ANY (to_assign);
    INSERT INTO ${p}assignees SELECT json_array_elements_text(assignees::json), updated_at, id
    FROM unnest(changed) WHERE id = ANY (to_assign);
  END IF;
  IF is_counted THEN
    PERFORM ${p}recount(changed, ARRAY(
      SELECT stored[n] FROM generate_subscripts(changed, 1) AS n WHERE (changed[n]).id IS NOT NULL));
  END IF;
END $$;
`;
}

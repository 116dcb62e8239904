CREATE FUNCTION public.a2a_after_delete() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  ids text[] := ARRAY(SELECT id FROM deleted);
BEGIN
  DELETE FROM a2a_log WHERE task_id = ANY (ids);
  DELETE FROM a2a_assignees WHERE task_id = ANY (ids);
  PERFORM a2a_recount('{}', ARRAY(SELECT ROW(t.*)::a2a_heads FROM deleted AS t));
  RETURN NULL;
END $$;

CREATE FUNCTION public.a2a_put_webhook(webhook json) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  hook a2a_webhooks := json_populate_record(NULL::a2a_webhooks, webhook);
BEGIN
  -- The lock on the task orders this against an append, which so never misses the webhook.
  UPDATE a2a_heads SET has_webhooks = true WHERE id = hook.task_id RETURNING version INTO hook.task_version;
  IF FOUND THEN
    INSERT INTO a2a_webhooks VALUES (hook.*)
    ON CONFLICT (task_id, id_key) DO UPDATE SET config = excluded.config;
  END IF;
END $$;

CREATE TABLE public.a2a_heads (
    id text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL COLLATE pg_catalog."C",
    context_key text NOT NULL COLLATE pg_catalog."C",
    caller_key text COLLATE pg_catalog."C",
    skill_id text COLLATE pg_catalog."C",
    skill_version integer,
    state text NOT NULL COLLATE pg_catalog."C",
    updated_at bigint NOT NULL,
    version integer NOT NULL,
    lease text COLLATE pg_catalog."C",
    due_at bigint,
    has_webhooks boolean DEFAULT false NOT NULL,
    long_context_id text,
    long_caller_id text,
    alarm_at bigint,
    answered_by text COLLATE pg_catalog."C",
    tenant_key text COLLATE pg_catalog."C",
    long_tenant text,
    attention text COLLATE pg_catalog."C",
    assignees text,
    summary text COLLATE pg_catalog."C"
);

CREATE FUNCTION public.a2a_recount(added public.a2a_heads[], removed public.a2a_heads[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  change a2a_counts;
BEGIN
  FOR change IN
    SELECT t.caller_key || coalesce(' "' || t.tenant_key, ''), agent_id, skill_id, skill_version, state, sum(step)
    FROM (SELECT *, 1 AS step FROM unnest(added) UNION ALL SELECT *, -1 FROM unnest(removed)) AS t
    WHERE t.caller_key IS NOT NULL AND t.state NOT IN ('submitted', 'working', 'input-required', 'auth-required')
    GROUP BY 1, 2, 3, 4, 5 HAVING sum(step) <> 0
  LOOP
    -- Where another batch holds the row, this adds one beside it, so batches never wait for each other here.
    UPDATE a2a_counts SET count = count + change.count WHERE ctid = (
      SELECT ctid FROM a2a_counts WHERE owner = change.owner AND (agent_id, skill_id, skill_version, state)
        IS NOT DISTINCT FROM (change.agent_id, change.skill_id, change.skill_version, change.state)
      LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
      INSERT INTO a2a_counts VALUES (change.*);
    END IF;
    CONTINUE WHEN change.count > 0;
    -- Merging the owner's rows leaves none for an owner that has no task left.
    WITH merged AS (
      DELETE FROM a2a_counts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM a2a_counts WHERE owner = change.owner FOR UPDATE SKIP LOCKED))
      RETURNING *)
    INSERT INTO a2a_counts SELECT owner, agent_id, skill_id, skill_version, state, sum(count) FROM merged
    GROUP BY 1, 2, 3, 4, 5 HAVING sum(count) <> 0;
  END LOOP;
END $$;

CREATE FUNCTION public.a2a_write_batch(task_ids text[], new_hashes integer[], message_keys text[], writes json) RETURNS TABLE(outcome text, new_version integer, any_webhooks boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  w record;
  hash integer;
  nothing text;
  place integer;
  task a2a_heads;
  stored a2a_heads[] := '{}';
  changed a2a_heads[] := '{}';
  runs a2a_log[] := '{}';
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
    nothing := pg_advisory_xact_lock(hashtext('a2a_append'), 0);
  ELSIF cardinality(new_hashes) > 0 THEN
    nothing := pg_advisory_xact_lock_shared(hashtext('a2a_append'), 0);
    FOREACH hash IN ARRAY new_hashes LOOP
      nothing := pg_advisory_xact_lock(hashtext('a2a_name'), hash);
    END LOOP;
  END IF;
  -- A task has the same place in stored and changed as its id has in task_ids.
  FOR task IN SELECT * FROM a2a_heads WHERE id = ANY (task_ids) ORDER BY id FOR NO KEY UPDATE LOOP
    stored[array_position(task_ids, task.id)] := task;
  END LOOP;
  IF cardinality(message_keys) > 0 THEN
    taken_keys := ARRAY(SELECT message_key FROM a2a_log WHERE message_key = ANY (message_keys));
  END IF;

  FOR w IN SELECT * FROM json_to_recordset(writes) AS (id text, after integer, added integer, head json,
    runs text[], ends integer[], message_key text, webhook json)
  LOOP
    place := array_position(task_ids, w.id);
    task := coalesce(changed[place], stored[place]);
    outcome := CASE WHEN w.message_key = ANY (taken_keys) THEN 'duplicate'
      WHEN coalesce(coalesce(task.version, 0) = w.after, task.state IN ('submitted', 'working', 'input-required', 'auth-required')) THEN 'written'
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
          w.runs[n])::a2a_log;
      END LOOP;
      IF w.message_key IS NOT NULL THEN
        taken_keys := taken_keys || w.message_key;
      END IF;
      is_counted := is_counted OR (task.caller_key IS NOT NULL AND task.state NOT IN ('submitted', 'working', 'input-required', 'auth-required')) OR ((stored[place]).caller_key IS NOT NULL AND (stored[place]).state NOT IN ('submitted', 'working', 'input-required', 'auth-required')) IS TRUE;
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

  INSERT INTO a2a_heads SELECT * FROM unnest(changed) WHERE id IS NOT NULL
  ON CONFLICT (id) DO UPDATE SET version = excluded.version,
    has_webhooks = excluded.has_webhooks,
    caller_key = excluded.caller_key,
    long_caller_id = excluded.long_caller_id,
    tenant_key = excluded.tenant_key,
    long_tenant = excluded.long_tenant,
    skill_id = excluded.skill_id,
    skill_version = excluded.skill_version,
    state = excluded.state,
    updated_at = excluded.updated_at,
    lease = excluded.lease,
    due_at = excluded.due_at,
    alarm_at = excluded.alarm_at,
    answered_by = excluded.answered_by,
    attention = excluded.attention,
    assignees = excluded.assignees,
    summary = excluded.summary;
  INSERT INTO a2a_log SELECT * FROM unnest(runs);
  IF cardinality(hooked) > 0 THEN
    UPDATE a2a_webhooks AS h SET task_version = (changed[array_position(task_ids, h.task_id)]).version
    WHERE h.task_id = ANY (hooked);
    FOREACH webhook IN ARRAY webhooks LOOP
      PERFORM a2a_put_webhook(webhook);
    END LOOP;
  END IF;
  IF cardinality(to_assign) > 0 THEN
    DELETE FROM a2a_assignees WHERE task_id = ANY (to_assign);
    INSERT INTO a2a_assignees SELECT json_array_elements_text(assignees::json), updated_at, id
    FROM unnest(changed) WHERE id = ANY (to_assign);
  END IF;
  IF is_counted THEN
    PERFORM a2a_recount(changed, ARRAY(
      SELECT stored[n] FROM generate_subscripts(changed, 1) AS n WHERE (changed[n]).id IS NOT NULL));
  END IF;
END $$;

CREATE TABLE public.a2a_assignees (
    assignee_key text NOT NULL COLLATE pg_catalog."C",
    assigned_at bigint NOT NULL,
    task_id text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE public.a2a_counts (
    owner text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL COLLATE pg_catalog."C",
    skill_id text COLLATE pg_catalog."C",
    skill_version integer,
    state text NOT NULL COLLATE pg_catalog."C",
    count bigint NOT NULL
);

ALTER TABLE ONLY public.a2a_counts REPLICA IDENTITY FULL;

CREATE TABLE public.a2a_log (
    task_id text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    message_key text COLLATE pg_catalog."C",
    entries text NOT NULL
);

CREATE TABLE public.a2a_migrations (
    format integer NOT NULL
);

CREATE TABLE public.a2a_webhooks (
    task_id text NOT NULL COLLATE pg_catalog."C",
    id_key text NOT NULL COLLATE pg_catalog."C",
    delivered_version integer NOT NULL,
    task_version integer NOT NULL,
    due_at bigint,
    lease text NOT NULL,
    notes text NOT NULL,
    config text NOT NULL,
    long_webhook_id text
);

ALTER TABLE ONLY public.a2a_assignees
    ADD CONSTRAINT a2a_assignees_pkey PRIMARY KEY (assignee_key, assigned_at, task_id);

ALTER TABLE ONLY public.a2a_log
    ADD CONSTRAINT a2a_log_pkey PRIMARY KEY (task_id, version);

ALTER TABLE ONLY public.a2a_migrations
    ADD CONSTRAINT a2a_migrations_pkey PRIMARY KEY (format);

ALTER TABLE ONLY public.a2a_heads
    ADD CONSTRAINT a2a_tasks_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.a2a_webhooks
    ADD CONSTRAINT a2a_webhooks_pkey PRIMARY KEY (task_id, id_key);

CREATE INDEX a2a_assignees_by_task ON public.a2a_assignees USING btree (task_id);

CREATE INDEX a2a_counts_by_owner ON public.a2a_counts USING btree (owner);

CREATE UNIQUE INDEX a2a_log_by_message ON public.a2a_log USING btree (message_key) WHERE (message_key IS NOT NULL);

CREATE INDEX a2a_tasks_by_agent ON public.a2a_heads USING btree (agent_id, state, updated_at, id);

CREATE INDEX a2a_tasks_by_alarm ON public.a2a_heads USING btree (agent_id, alarm_at) WHERE (alarm_at IS NOT NULL);

CREATE INDEX a2a_tasks_by_answerer ON public.a2a_heads USING btree (answered_by, state, agent_id, updated_at, id) WHERE (answered_by IS NOT NULL);

CREATE INDEX a2a_tasks_by_attention ON public.a2a_heads USING btree (attention, state, agent_id, updated_at, id) WHERE (attention IS NOT NULL);

CREATE INDEX a2a_tasks_by_caller ON public.a2a_heads USING btree (caller_key, state, agent_id, updated_at, id) WHERE (caller_key IS NOT NULL);

CREATE INDEX a2a_tasks_by_context ON public.a2a_heads USING btree (context_key, state, updated_at, id);

CREATE INDEX a2a_tasks_by_due_time ON public.a2a_heads USING btree (due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX a2a_tasks_by_tenant ON public.a2a_heads USING btree (tenant_key, state, agent_id, updated_at, id) WHERE (tenant_key IS NOT NULL);

CREATE INDEX a2a_tasks_by_tenant_inbox ON public.a2a_heads USING btree (tenant_key, answered_by, state, agent_id, updated_at, id) WHERE ((tenant_key IS NOT NULL) AND (answered_by IS NOT NULL));

CREATE INDEX a2a_tasks_by_tenant_needs ON public.a2a_heads USING btree (tenant_key, attention, state, agent_id, updated_at, id) WHERE ((tenant_key IS NOT NULL) AND (attention IS NOT NULL));

CREATE INDEX a2a_webhooks_by_due_time ON public.a2a_webhooks USING btree (due_at) WHERE ((due_at IS NOT NULL) AND (delivered_version < task_version));

CREATE TRIGGER after_delete AFTER DELETE ON public.a2a_heads REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT EXECUTE FUNCTION public.a2a_after_delete();

ALTER TABLE ONLY public.a2a_webhooks
    ADD CONSTRAINT a2a_webhooks_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.a2a_heads(id) ON DELETE CASCADE;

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

CREATE FUNCTION public.a2a_write_batch(changed_ids text[], new_hashes integer[], message_keys text[], writes json) RETURNS TABLE(outcome text, new_version integer, any_webhooks boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  w record;
  hash integer;
  nothing text;
  task a2a_heads;
  runs a2a_log[] := '{}';
  taken_keys text[] := '{}';
  were_counted a2a_heads[] := '{}';
  to_count text[] := '{}';
  to_assign text[] := '{}';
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
  IF cardinality(changed_ids) > 0 THEN
    FOR task IN SELECT * FROM a2a_heads WHERE id = ANY (changed_ids) ORDER BY id FOR NO KEY UPDATE LOOP
      IF task.caller_key IS NOT NULL AND task.state NOT IN ('submitted', 'working', 'input-required', 'auth-required') THEN
        were_counted := were_counted || task;
        to_count := to_count || task.id;
      END IF;
      IF task.assignees IS NOT NULL THEN
        to_assign := to_assign || task.id;
      END IF;
    END LOOP;
  END IF;
  IF cardinality(message_keys) > 0 THEN
    taken_keys := ARRAY(SELECT message_key FROM a2a_log WHERE message_key = ANY (message_keys));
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
      task := json_populate_record(NULL::a2a_heads, w.head);
      task.id := w.id;
      task.version := w.added;
      task.has_webhooks := w.webhook IS NOT NULL;
      INSERT INTO a2a_heads VALUES (task.*) ON CONFLICT (id) DO NOTHING;
    ELSE
      UPDATE a2a_heads AS t SET version = t.version + w.added,
        (caller_key, long_caller_id, tenant_key, long_tenant, skill_id, skill_version, state, updated_at, lease, due_at, alarm_at, answered_by, attention, assignees, summary) = (
          SELECT caller_key, long_caller_id, tenant_key, long_tenant, skill_id, skill_version, state, updated_at, lease, due_at, alarm_at, answered_by, attention, assignees, summary
          FROM json_populate_record(t, w.head))
      WHERE t.id = w.id AND coalesce(t.version = w.after, t.state IN ('submitted', 'working', 'input-required', 'auth-required'))
      RETURNING t.* INTO task;
    END IF;

    outcome := CASE WHEN FOUND THEN 'written' ELSE 'conflict' END;
    IF FOUND THEN
      new_version := task.version;
      any_webhooks := task.has_webhooks OR w.webhook IS NOT NULL;
      FOR n IN 1 .. cardinality(w.runs) LOOP
        runs := runs || ROW(w.id, new_version - w.added + w.ends[n], CASE n WHEN 1 THEN w.message_key END,
          w.runs[n])::a2a_log;
      END LOOP;
      IF w.message_key IS NOT NULL THEN
        taken_keys := taken_keys || w.message_key;
      END IF;
      IF task.caller_key IS NOT NULL AND task.state NOT IN ('submitted', 'working', 'input-required', 'auth-required') THEN
        to_count := to_count || task.id;
      END IF;
      IF task.assignees IS NOT NULL THEN
        to_assign := to_assign || task.id;
      END IF;
      IF task.has_webhooks THEN
        UPDATE a2a_webhooks SET task_version = new_version WHERE task_id = w.id;
      END IF;
      IF w.webhook IS NOT NULL THEN
        PERFORM a2a_put_webhook(w.webhook);
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;

  INSERT INTO a2a_log SELECT * FROM unnest(runs);
  IF cardinality(to_assign) > 0 THEN
    DELETE FROM a2a_assignees WHERE task_id = ANY (to_assign);
    INSERT INTO a2a_assignees SELECT json_array_elements_text(assignees::json), updated_at, id
    FROM a2a_heads WHERE id = ANY (to_assign);
  END IF;
  IF cardinality(to_count) > 0 THEN
    PERFORM a2a_recount(ARRAY(SELECT t FROM a2a_heads AS t WHERE id = ANY (to_count)), were_counted);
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

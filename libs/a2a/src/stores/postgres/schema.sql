CREATE FUNCTION public.a2a_append(changed_ids text[], new_names text[], writes json) RETURNS TABLE(outcome text, new_version integer, any_webhooks boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  w record;
  task a2a_tasks;
BEGIN
  -- Every batch takes all its locks first and in one order, so batches cannot deadlock. New task ids and
  -- message keys have no row to lock. A large batch takes one lock for all, as the lock table is small.
  IF cardinality(new_names) > 128 THEN
    PERFORM pg_advisory_xact_lock(hashtext('a2a_append'), 0);
  ELSIF cardinality(new_names) > 0 THEN
    PERFORM pg_advisory_xact_lock_shared(hashtext('a2a_append'), 0);
    PERFORM pg_advisory_xact_lock(hashtext('a2a_name'), hash)
    FROM (SELECT DISTINCT hashtext(name) AS hash FROM unnest(new_names) AS name ORDER BY 1) AS sorted;
  END IF;
  PERFORM FROM a2a_tasks WHERE id = ANY (changed_ids) ORDER BY id FOR NO KEY UPDATE;

  FOR w IN SELECT * FROM json_to_recordset(writes) AS (id text, after integer, added integer, head json,
    runs text[], ends integer[], message_key text, webhook json)
  LOOP
    outcome := 'conflict';
    IF w.message_key IS NOT NULL THEN
      PERFORM FROM a2a_log WHERE message_key = w.message_key;
      IF FOUND THEN
        outcome := 'duplicate';
        RETURN NEXT;
        CONTINUE;
      END IF;
    END IF;

    IF w.after = 0 THEN
      task := json_populate_record(NULL::a2a_tasks, w.head);
      task.id := w.id;
      task.version := w.added;
      task.has_webhooks := w.webhook IS NOT NULL;
      INSERT INTO a2a_tasks VALUES (task.*) ON CONFLICT (id) DO NOTHING
      RETURNING version, has_webhooks INTO new_version, any_webhooks;
    ELSE
      UPDATE a2a_tasks AS t SET version = t.version + w.added,
        (caller_key, long_caller_id, skill_id, skill_version, state, updated_at, lease, due_at) = (
          SELECT caller_key, long_caller_id, skill_id, skill_version, state, updated_at, lease, due_at
          FROM json_populate_record(t, w.head))
      WHERE t.id = w.id AND coalesce(t.version = w.after,
        t.state IN ('submitted', 'working', 'input-required', 'auth-required'))
      RETURNING t.version, t.has_webhooks INTO new_version, any_webhooks;
    END IF;

    IF FOUND THEN
      outcome := 'written';
      FOR n IN 1 .. cardinality(w.runs) LOOP
        INSERT INTO a2a_log (task_id, version, message_key, entries)
        VALUES (w.id, new_version - w.added + w.ends[n], CASE n WHEN 1 THEN w.message_key END, w.runs[n]);
      END LOOP;
      IF any_webhooks THEN
        UPDATE a2a_webhooks SET task_version = new_version WHERE task_id = w.id;
      END IF;
      IF w.webhook IS NOT NULL THEN
        PERFORM a2a_save_webhook(w.webhook);
        any_webhooks := true;
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;

CREATE FUNCTION public.a2a_append_with_alarms(changed_ids text[], new_names text[], writes json) RETURNS TABLE(outcome text, new_version integer, any_webhooks boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  w record;
  task a2a_tasks;
BEGIN
  -- Every batch takes all its locks first and in one order, so batches cannot deadlock. New task ids and
  -- message keys have no row to lock. A large batch takes one lock for all, as the lock table is small.
  IF cardinality(new_names) > 128 THEN
    PERFORM pg_advisory_xact_lock(hashtext('a2a_append'), 0);
  ELSIF cardinality(new_names) > 0 THEN
    PERFORM pg_advisory_xact_lock_shared(hashtext('a2a_append'), 0);
    PERFORM pg_advisory_xact_lock(hashtext('a2a_name'), hash)
    FROM (SELECT DISTINCT hashtext(name) AS hash FROM unnest(new_names) AS name ORDER BY 1) AS sorted;
  END IF;
  PERFORM FROM a2a_tasks WHERE id = ANY (changed_ids) ORDER BY id FOR NO KEY UPDATE;

  FOR w IN SELECT * FROM json_to_recordset(writes) AS (id text, after integer, added integer, head json,
    runs text[], ends integer[], message_key text, webhook json)
  LOOP
    outcome := 'conflict';
    IF w.message_key IS NOT NULL THEN
      PERFORM FROM a2a_log WHERE message_key = w.message_key;
      IF FOUND THEN
        outcome := 'duplicate';
        RETURN NEXT;
        CONTINUE;
      END IF;
    END IF;

    IF w.after = 0 THEN
      task := json_populate_record(NULL::a2a_tasks, w.head);
      task.id := w.id;
      task.version := w.added;
      task.answered_version := w.added;
      task.has_webhooks := w.webhook IS NOT NULL;
      INSERT INTO a2a_tasks VALUES (task.*) ON CONFLICT (id) DO NOTHING
      RETURNING version, has_webhooks INTO new_version, any_webhooks;
    ELSE
      UPDATE a2a_tasks AS t SET version = t.version + w.added,
        answered_version = CASE WHEN t.answered_version = t.version OR w.head->>'answered_by' IS NOT NULL
          THEN t.version + w.added END,
        (caller_key, long_caller_id, skill_id, skill_version, state, updated_at, lease, due_at, alarm_at, answered_by) = (
          SELECT caller_key, long_caller_id, skill_id, skill_version, state, updated_at, lease, due_at, alarm_at, answered_by
          FROM json_populate_record(t, w.head))
      WHERE t.id = w.id AND coalesce(t.version = w.after,
        t.state IN ('submitted', 'working', 'input-required', 'auth-required'))
      RETURNING t.version, t.has_webhooks INTO new_version, any_webhooks;
    END IF;

    IF FOUND THEN
      outcome := 'written';
      FOR n IN 1 .. cardinality(w.runs) LOOP
        INSERT INTO a2a_log (task_id, version, message_key, entries)
        VALUES (w.id, new_version - w.added + w.ends[n], CASE n WHEN 1 THEN w.message_key END, w.runs[n]);
      END LOOP;
      IF any_webhooks THEN
        UPDATE a2a_webhooks SET task_version = new_version WHERE task_id = w.id;
      END IF;
      IF w.webhook IS NOT NULL THEN
        PERFORM a2a_save_webhook(w.webhook);
        any_webhooks := true;
      END IF;
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;

CREATE FUNCTION public.a2a_save_webhook(webhook json) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
  hook a2a_webhooks := json_populate_record(NULL::a2a_webhooks, webhook);
BEGIN
  -- The lock on the task orders this against an append, which so never misses the webhook.
  UPDATE a2a_tasks SET has_webhooks = true WHERE id = hook.task_id RETURNING version INTO hook.task_version;
  IF FOUND THEN
    INSERT INTO a2a_webhooks VALUES (hook.*)
    ON CONFLICT (task_id, webhook_key) DO UPDATE SET config = excluded.config;
  END IF;
END $$;

CREATE TABLE public.a2a_log (
    task_id text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    message_key text COLLATE pg_catalog."C",
    entries text NOT NULL
);

CREATE TABLE public.a2a_migrations (
    format integer NOT NULL
);

CREATE TABLE public.a2a_tasks (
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
    answered_by text,
    answered_version integer
);

CREATE TABLE public.a2a_webhooks (
    task_id text NOT NULL COLLATE pg_catalog."C",
    webhook_key text NOT NULL COLLATE pg_catalog."C",
    delivered_version integer NOT NULL,
    task_version integer NOT NULL,
    due_at bigint,
    lease text NOT NULL,
    notes text NOT NULL,
    config text NOT NULL,
    long_webhook_id text
);

ALTER TABLE ONLY public.a2a_log
    ADD CONSTRAINT a2a_log_pkey PRIMARY KEY (task_id, version);

ALTER TABLE ONLY public.a2a_migrations
    ADD CONSTRAINT a2a_migrations_pkey PRIMARY KEY (format);

ALTER TABLE ONLY public.a2a_tasks
    ADD CONSTRAINT a2a_tasks_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.a2a_webhooks
    ADD CONSTRAINT a2a_webhooks_pkey PRIMARY KEY (task_id, webhook_key);

CREATE UNIQUE INDEX a2a_log_by_message ON public.a2a_log USING btree (message_key) WHERE (message_key IS NOT NULL);

CREATE INDEX a2a_tasks_by_agent ON public.a2a_tasks USING btree (agent_id, state, updated_at, id);

CREATE INDEX a2a_tasks_by_alarm ON public.a2a_tasks USING btree (agent_id, alarm_at) WHERE (alarm_at IS NOT NULL);

CREATE INDEX a2a_tasks_by_caller ON public.a2a_tasks USING btree (caller_key, state, agent_id, updated_at, id) WHERE (caller_key IS NOT NULL);

CREATE INDEX a2a_tasks_by_context ON public.a2a_tasks USING btree (context_key, state, updated_at, id);

CREATE INDEX a2a_tasks_by_due_time ON public.a2a_tasks USING btree (due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX a2a_webhooks_by_due_time ON public.a2a_webhooks USING btree (due_at) WHERE ((due_at IS NOT NULL) AND (delivered_version < task_version));

ALTER TABLE ONLY public.a2a_log
    ADD CONSTRAINT a2a_log_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.a2a_tasks(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.a2a_webhooks
    ADD CONSTRAINT a2a_webhooks_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.a2a_tasks(id) ON DELETE CASCADE;

import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely';
import type { Pool } from 'pg';
import { checkKnown } from '../../platform/settings/known-options.js';
import type { TaskStore } from '../../tasks/store.js';
import { builderFor } from '../sql/database.js';
import { sqlStore } from '../sql/sql-store.js';
import { checkedPrefix, SHARE_SQL, type TaskRow } from '../sql/tables.js';
import { append } from './append.js';
import { Connections } from './connections.js';
import { migrate } from './migrate.js';
import { shortcuts } from './shortcuts.js';

/** The options of `postgresStore`: a `connectionString` or a `pool`, and optional settings. */
export type PostgresStoreOptions = (
  | {
      /** The store opens a pool of its own, of up to 10 connections. */
      connectionString: string;
      pool?: undefined;
    }
  | {
      /** The app's own pool, which the store leaves open when it closes. */
      pool: Pool;
      connectionString?: undefined;
    }
) & {
  /** Starts the name of every table, so that they can share the app's database. The default is `a2a_`. */
  tablePrefix?: string;
  /** How long a statement may take before the database counts as away. The default is 2,000. */
  timeoutMs?: number;
};

/**
 * Keeps tasks in Postgres, which any number of processes can share. Needs `pg` and `kysely`.
 *
 * @example
 * ```ts
 * A2aModule.forRoot({ agents, store: postgresStore({ connectionString }) })
 * ```
 */
export function postgresStore(options: PostgresStoreOptions): TaskStore {
  checkKnown(
    options,
    { connectionString: true, pool: true, tablePrefix: true, timeoutMs: true },
    'postgresStore',
  );
  const { connectionString, pool: appPool, timeoutMs = 2000 } = options;
  if (!connectionString === !appPool) {
    throw new Error('postgresStore needs either a connectionString or a pool. Give exactly one of them.');
  }
  if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs > 3_600_000) {
    throw new Error(`postgresStore: timeoutMs must be a whole number from 1 to 3,600,000, not ${timeoutMs}.`);
  }
  const prefix = checkedPrefix('postgresStore', options.tablePrefix);
  let current: Connections | undefined;

  function opened(): Connections {
    if (!current) throw new Error('The Postgres store is not open.');
    return current;
  }

  async function close(): Promise<void> {
    const connections = current;
    current = undefined;
    await connections?.close();
  }

  return sqlStore({
    prefix,
    locksRows: true,
    shortcuts: shortcuts(opened, prefix),
    build: builderFor({
      createAdapter: () => new PostgresAdapter(),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    }),
    oneOf: (value, list) => sql`${value} = any(${list}::text[])`,
    contains: (text, part) => sql`strpos(${text}, ${part}) > 0`,
    tasksBy: () => sql<TaskRow>`${sql.table(`${prefix}heads`)}`.as('t'),
    // The limits hold Postgres to the index while its statistics are behind. Without the first it would sort a whole
    // inbox, and without the second start from a tenant, and read an inbox for each of its tasks.
    assignedTasks: (range, order) => sql`
      (select * from ${sql.table(`${prefix}assignees`)} where ${range} order by ${order} limit (select 1e18)) as a
      cross join lateral (select * from ${sql.table(`${prefix}heads`)} where id = task_id limit 1) as t`,
    async open() {
      if (current) return;
      try {
        current = await Connections.open(appPool ?? connectionString!, timeoutMs);
        await migrate(current, prefix);
      } catch (cause) {
        await close();
        // A refused connection to a name with several addresses has a code but no message.
        const { message, code } = cause as NodeJS.ErrnoException;
        throw new Error(`postgresStore cannot open the database: ${message || code}`, { cause });
      }
    },
    close,
    async run({ query, sql: text, parameters }) {
      const writes = query.kind === 'UpdateQueryNode' || query.kind === 'DeleteQueryNode';
      return writes ? opened().write(text, [...parameters]) : opened().read(text, [...parameters]);
    },
    append: async (writes) => append(opened(), `${prefix}write_batch`, writes),
    /** It locks the rows in the order of their ids, as every statement does that waits for several. */
    async setAlarms(alarms) {
      const text = `
        UPDATE ${prefix}heads AS t SET alarm_at = asked.at
        FROM unnest($1::text[], $2::integer[], $3::bigint[]) AS asked (id, version, at)
        WHERE t.id = asked.id AND t.version = asked.version
          AND t.id = ANY (ARRAY(SELECT id FROM ${prefix}heads WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE))
        RETURNING asked.*`;
      const columns = (['id', 'version', 'at'] as const).map((name) => alarms.map((alarm) => alarm[name]));
      return opened().write(text, columns);
    },
    /** The index is in order of time only within an agent, hence a page for each. With nothing due, nothing is locked or written. */
    async takeAlarms(agentIds, now, until, limit, except) {
      const text = `
        WITH due AS MATERIALIZED (
          SELECT page.* FROM unnest($1::text[]) AS agent, LATERAL (
            SELECT * FROM ${prefix}heads WHERE agent_id = agent AND alarm_at <= $2
              AND ${SHARE_SQL} NOT IN (SELECT unnest($5::text[]))
            ORDER BY alarm_at LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
          ) AS page ORDER BY alarm_at LIMIT $4
        ), moved AS (
          UPDATE ${prefix}heads SET alarm_at = $3 WHERE id = ANY (ARRAY(SELECT id FROM due))
        )
        SELECT * FROM due ORDER BY alarm_at`;
      return opened().write(text, [agentIds, now, until, limit, except]);
    },
    async saveWebhook(webhook) {
      await opened().write(`SELECT ${prefix}put_webhook($1)`, [JSON.stringify(webhook)]);
    },
  });
}

import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely';
import pg, { type Pool } from 'pg';
import type { TaskStore } from '../../tasks/store.js';
import { builderFor } from '../sql/database.js';
import { sqlStore } from '../sql/sql-store.js';
import { checkedPrefix, type TaskRow } from '../sql/tables.js';
import { append } from './append.js';
import { migrate } from './migrate.js';
import { query } from './query.js';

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

/** Keeps tasks in Postgres, which any number of processes can share. Needs `pg` and `kysely`. */
export function postgresStore(options: PostgresStoreOptions): TaskStore {
  const { connectionString, pool: appPool, timeoutMs = 2000 } = options;
  if (!connectionString === !appPool) {
    throw new Error('postgresStore needs either a connectionString or a pool. Give exactly one of them.');
  }
  if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs > 3_600_000) {
    throw new Error(`postgresStore: timeoutMs must be a whole number from 1 to 3,600,000, not ${timeoutMs}.`);
  }
  const prefix = checkedPrefix('postgresStore', options.tablePrefix);
  let current: Pool | undefined;

  // A pool drops an idle connection that breaks, and its error event ends the process unless someone listens.
  const onIdleError = (): void => {};

  function opened(): Pool {
    if (!current) throw new Error('The Postgres store is not open.');
    return current;
  }

  async function close(): Promise<void> {
    const pool = current;
    current = undefined;
    if (appPool) pool?.off('error', onIdleError);
    else await pool?.end();
  }

  return sqlStore({
    prefix,
    locksRows: true,
    build: builderFor({
      createAdapter: () => new PostgresAdapter(),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    }),
    oneOf: (value, list) => sql`${value} = any(${list}::text[])`,
    tasksBy: () => sql<TaskRow>`${sql.table(`${prefix}tasks`)}`.as('t'),
    async open() {
      if (current) return;
      current = (appPool ?? ownPool(connectionString, timeoutMs)).on('error', onIdleError);
      try {
        await migrate(current, prefix, timeoutMs);
      } catch (cause) {
        await close();
        // A refused connection to a name with several addresses has a code but no message.
        const { message, code } = cause as NodeJS.ErrnoException;
        throw new Error(`postgresStore cannot open the database: ${message || code}`, { cause });
      }
    },
    close,
    run: async ({ sql: text, parameters }) => query(opened(), timeoutMs, text, [...parameters]),
    append: async (writes) => append(opened(), timeoutMs, prefix, writes),
    async saveWebhook(webhook) {
      await query(opened(), timeoutMs, `SELECT ${prefix}save_webhook($1)`, [JSON.stringify(webhook)]);
    },
  });
}

function ownPool(connectionString: string | undefined, timeoutMs: number): Pool {
  return new pg.Pool({
    connectionString,
    fallback_application_name: 'nest-a2a',
    // A slow connection outlives the call that gave up on it: starting over would only add to the server's load.
    connectionTimeoutMillis: 5 * timeoutMs,
    // The server would otherwise keep waiting for a lock on behalf of a connection that has given up.
    lock_timeout: timeoutMs,
    keepAlive: true,
  });
}

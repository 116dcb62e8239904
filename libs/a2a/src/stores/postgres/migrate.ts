import type { PoolClient } from 'pg';
import { createMigrationsTable, pendingMigrations, selectFormat } from '../sql/migrations.js';
import { codeOf, type Connections } from './connections.js';
import { additions, appendFunction, MIGRATIONS } from './migrations.js';

const LOCK_NOT_AVAILABLE = '55P03';
const TRIES_FOR_LOCK = 5;

/** Brings the tables to the current format. Where they are in it, this takes no lock and needs no right to create. */
export async function migrate(connections: Connections, prefix: string): Promise<void> {
  const [database] = await connections.read<{ encoding: string; has_tables: boolean }>(
    `SELECT current_setting('server_encoding') AS encoding, to_regclass($1) IS NOT NULL AS has_tables`,
    [`${prefix}migrations`],
  );
  const { encoding, has_tables: hasTables } = database!;
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new Error(`Its encoding, ${encoding}, cannot hold all text. Create it with ENCODING 'UTF8'.`);
  }
  if (hasTables) {
    const [row] = await connections.read<{ format: number }>(selectFormat(prefix));
    if (pendingMigrations(MIGRATIONS, prefix, row!.format).length === 0) return;
  }
  await underLock(connections, prefix, async (client) => {
    await client.query(createMigrationsTable(prefix));
    const { rows } = await client.query<{ format: number }>(selectFormat(prefix));
    await client.query([...pendingMigrations(MIGRATIONS, prefix, rows[0]!.format), 'COMMIT'].join('\n'));
  });
}

/** Makes the additions to format 1. An app can do without them, so if the server refuses, this gives the remedy. */
export async function addToFormat(connections: Connections, prefix: string): Promise<string | undefined> {
  // The function is made last, so it stands for all of them.
  const name = appendFunction(prefix, true);
  // A query sees what another process has just committed, where to_regproc may answer from a cache.
  const find = `SELECT has_function_privilege(oid, 'EXECUTE') AS usable FROM pg_proc
    WHERE proname = '${name}' AND pg_function_is_visible(oid)`;
  const [found] = await connections.read<{ usable: boolean }>(find);
  if (found?.usable) return undefined;
  if (found) return `Run GRANT EXECUTE ON FUNCTION ${name} for the app's role, and restart.`;

  for (let tries = 1; ; tries++) {
    try {
      await underLock(connections, prefix, async (client) => {
        const { rows } = await client.query(find);
        // Every other process queues behind a wait for the table, as during a backup, so the wait is short.
        const script = rows.length === 0 ? `SET LOCAL lock_timeout = '500ms'; ${additions(prefix)}` : '';
        await client.query(`${script} COMMIT`);
      });
      return undefined;
    } catch (error) {
      if (!(error as { severity?: string }).severity) throw error;
      const lacks = `The table ${prefix}tasks lacks the columns for alarms, and this process could not add them`;
      if (codeOf(error) !== LOCK_NOT_AVAILABLE) {
        return (
          `${lacks} (${(error as Error).message}). Start the app once with the role that owns the table, ` +
          'or call open() on a postgresStore with that role, and then restart.'
        );
      }
      if (tries === TRIES_FOR_LOCK)
        return `${lacks} while a long transaction used it. Restart when that has ended.`;
    }
  }
}

/** `work` runs in a transaction, which it must commit. */
async function underLock(
  { pool }: Connections,
  prefix: string,
  work: (client: PoolClient) => Promise<void>,
): Promise<void> {
  const client = await pool.connect();
  // A broken connection also rejects the statement, which is how it is reported.
  client.on('error', () => {});
  try {
    // The idle time-out frees the lock if this process is paused while it holds it.
    await client.query(`
      BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL lock_timeout = 0;
      SET LOCAL statement_timeout = 0;
      SET LOCAL idle_in_transaction_session_timeout = '10s';
      SELECT pg_advisory_xact_lock(hashtext('${prefix}migrations'), 0)`);
    await work(client);
  } finally {
    // Closing the connection rolls back whatever is unfinished.
    client.release(true);
  }
}

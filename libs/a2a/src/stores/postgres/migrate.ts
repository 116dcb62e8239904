import type { Pool, PoolClient } from 'pg';
import { createMigrationsTable, pendingMigrations, selectFormat } from '../sql/migrations.js';
import { MIGRATIONS } from './migrations.js';
import { query } from './query.js';

/** Brings the tables to the current format. Where they are in it, this takes no lock and needs no right to create. */
export async function migrate(pool: Pool, prefix: string, timeoutMs: number): Promise<void> {
  const [database] = await query<{ encoding: string; has_tables: boolean }>(
    pool,
    timeoutMs,
    `SELECT current_setting('server_encoding') AS encoding, to_regclass($1) IS NOT NULL AS has_tables`,
    [`${prefix}migrations`],
  );
  const { encoding, has_tables: hasTables } = database!;
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new Error(`Its encoding, ${encoding}, cannot hold all text. Create it with ENCODING 'UTF8'.`);
  }
  if (hasTables) {
    const [row] = await query<{ format: number }>(pool, timeoutMs, selectFormat(prefix), []);
    if (pendingMigrations(MIGRATIONS, prefix, row!.format).length === 0) return;
  }

  const client = await pool.connect();
  // A broken connection also rejects the statement, which is how it is reported.
  client.on('error', () => {});
  try {
    await migrateUnderLock(client, prefix);
  } finally {
    // Closing the connection rolls back whatever is unfinished.
    client.release(true);
  }
}

async function migrateUnderLock(client: PoolClient, prefix: string): Promise<void> {
  // The idle time-out frees the lock if this process is paused while it holds it.
  await client.query(`
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = 0;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(hashtext('${prefix}migrations'), 0);
    ${createMigrationsTable(prefix)}`);
  const { rows } = await client.query<{ format: number }>(selectFormat(prefix));
  await client.query([...pendingMigrations(MIGRATIONS, prefix, rows[0]!.format), 'COMMIT'].join('\n'));
}

import { isBehind, runMigrations, selectFormat } from '../sql/migrations.js';
import { codeOf, type Connections } from './connections.js';
import { MIGRATIONS } from './migrations.js';

const INSUFFICIENT_PRIVILEGE = '42501';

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
    if (!isBehind(MIGRATIONS, prefix, row!.format)) return;
  }
  const client = await connections.pool.connect();
  // A broken connection also rejects the statement, which is how it is reported.
  client.on('error', () => {});
  try {
    // The idle time-out frees the lock if this process is paused while it holds it.
    await client.query(`
      BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL lock_timeout = 0;
      SET LOCAL statement_timeout = 0;
      SET LOCAL idle_in_transaction_session_timeout = '30s';
      SELECT pg_advisory_xact_lock(hashtext('${prefix}migrations'), 0)`);
    await runMigrations(MIGRATIONS, {
      prefix,
      script: (text) => client.query(text),
      rows: async <Row>(text: string, parameter?: string) =>
        (await client.query(text, parameter === undefined ? [] : [parameter])).rows as Row[],
    });
    await client.query('COMMIT');
  } catch (cause) {
    if (codeOf(cause) !== INSUFFICIENT_PRIVILEGE) throw cause;
    throw new Error(
      `This role cannot bring the ${prefix}* tables to storage format ${MIGRATIONS.length} ` +
        `(${(cause as Error).message}). Start the app once with the role that owns them, ` +
        'or call open() on a postgresStore with that role.',
      { cause },
    );
  } finally {
    // Closing the connection rolls back whatever is unfinished.
    client.release(true);
  }
}

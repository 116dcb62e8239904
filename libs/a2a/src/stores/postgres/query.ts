import type { Pool, PoolClient } from 'pg';

/**
 * Runs one statement, which commits by itself, so that a paused process never sits on a lock. One
 * deadline covers both the wait for a connection and the answer, whatever the pool's own settings are.
 */
export function query<Row>(pool: Pool, timeoutMs: number, text: string, values: unknown[]): Promise<Row[]> {
  return new Promise((resolve, reject) => {
    let client: PoolClient | undefined;
    let settled = false;

    function settle(error: Error | undefined, rows: Row[] = []): void {
      if (settled) return;
      settled = true;
      clearTimeout(timer);
      // With an error, the pool closes the connection instead of handing it out again.
      client?.off('error', settle).release(error);
      if (error) reject(error);
      else resolve(rows);
    }

    // After a stall of this process the answer may be waiting unread, and sockets are read before an immediate.
    const timer = setTimeout(() => {
      setImmediate(() => settle(new Error(`Postgres did not answer within ${timeoutMs} ms (timeoutMs).`)));
    }, timeoutMs);

    pool.connect().then((connected) => {
      if (settled) return connected.release();
      client = connected.on('error', settle);
      connected.query(text, values).then((result) => settle(undefined, result.rows as Row[]), settle);
    }, settle);
  });
}

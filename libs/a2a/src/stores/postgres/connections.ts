import pg, { type Pool, type PoolClient } from 'pg';

/** How poolers refuse a start-up parameter: a protocol violation, or a feature that is not supported. */
const PARAMETER_REFUSED = ['08P01', '0A000'];
const SERIALIZATION_FAILURE = '40001';
/** A deadline that fires this late shows that the event loop was blocked. */
const STALL_MS = 250;
const STALLS_FORGIVEN = 3;

// A pool drops an idle connection that breaks, and its error event ends the process unless someone listens.
function onIdleError(): void {}

/** Runs the store's statements on a pool. Nothing is set on a session, which a pooler would hand to others. */
export class Connections {
  /** Whether the database's transactions are by default stricter than READ COMMITTED. */
  private strict = false;

  private constructor(
    readonly pool: Pool,
    private readonly ownsPool: boolean,
    private readonly timeoutMs: number,
  ) {
    pool.on('error', onIdleError);
  }

  /** Uses the app's pool, or makes one for a URL. */
  static async open(source: Pool | string, timeoutMs: number): Promise<Connections> {
    if (typeof source !== 'string') return new Connections(source, false, timeoutMs).checked();
    const own = (settings?: pg.PoolConfig): Promise<Connections> => {
      const pool = new pg.Pool({
        connectionString: source,
        fallback_application_name: 'nest-a2a',
        // A slow connection outlives the call that gave up on it: starting over would only add to the server's load.
        connectionTimeoutMillis: 5 * timeoutMs,
        keepAlive: true,
        ...settings,
      });
      return new Connections(pool, true, timeoutMs).checked();
    };
    try {
      // The server would otherwise keep waiting for a lock on behalf of a connection that has given up.
      return await own({ lock_timeout: timeoutMs });
    } catch (error) {
      if (PARAMETER_REFUSED.includes(codeOf(error))) return own();
      throw error;
    }
  }

  async close(): Promise<void> {
    if (this.ownsPool) await this.pool.end();
    else this.pool.off('error', onIdleError);
  }

  read<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.within(this.timeoutMs, (client) => query<Row>(client, text, values));
  }

  /**
   * A write waits for its locks and must then see what their holder committed, which is READ COMMITTED.
   * Where that is the default the statement commits by itself, so a paused process never sits on a lock.
   * Elsewhere it needs a transaction, which the server ends if this process goes quiet.
   */
  write<Row>(text: string, values: unknown[], extraMs = 0): Promise<Row[]> {
    return this.within(this.timeoutMs + extraMs, async (client) => {
      if (!this.strict) {
        try {
          return await query<Row>(client, text, values);
        } catch (error) {
          if (codeOf(error) !== SERIALIZATION_FAILURE) throw error;
          this.strict = true;
        }
      }
      await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL idle_in_transaction_session_timeout = ${this.timeoutMs + extraMs}`);
      const rows = await query<Row>(client, text, values);
      await client.query('COMMIT');
      return rows;
    });
  }

  private async checked(): Promise<this> {
    try {
      const [row] = await this.read<{ level: string }>(
        `SELECT current_setting('default_transaction_isolation') AS level`,
      );
      this.strict = row!.level !== 'read committed';
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** One deadline covers both the wait for a connection and the answer, whatever the pool's own settings are. */
  private within<Row>(ms: number, work: (client: PoolClient) => Promise<Row[]>): Promise<Row[]> {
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

      function wait(stallsLeft: number): NodeJS.Timeout {
        const due = performance.now() + ms;
        return setTimeout(() => {
          // Time that this process spent stalled says nothing about Postgres.
          if (stallsLeft > 0 && performance.now() - due > STALL_MS) timer = wait(stallsLeft - 1);
          // The answer may be waiting unread, and sockets are read before an immediate.
          else setImmediate(() => settle(new Error(`Postgres did not answer within ${ms} ms (timeoutMs).`)));
        }, ms);
      }
      let timer = wait(STALLS_FORGIVEN);

      this.pool.connect().then((connected) => {
        if (settled) return connected.release();
        client = connected.on('error', settle);
        work(connected).then((rows) => settle(undefined, rows), settle);
      }, settle);
    });
  }
}

/**
 * With a callback, since V8 puts the one that `pg` would make in the old generation, where it keeps the statement's
 * values and rows until a full garbage collection.
 */
function query<Row>(client: PoolClient, text: string, values: unknown[]): Promise<Row[]> {
  return new Promise((resolve, reject) =>
    client.query(text, values, (error, result) => (error ? reject(error) : resolve(result.rows as Row[]))),
  );
}

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}

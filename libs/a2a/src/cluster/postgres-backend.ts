import * as bullmq from 'bullmq';
import type { PoolConfig } from 'pg';
import type { Backend } from './backend.js';
import { DEADLINE_MS, reasonOf } from './health.js';
import { BatchingQueueBackend, BatchingWorkerBackend } from './postgres-batching.js';

const NO_PRIVILEGE = '42501';

export function postgresBackend(url: string): Backend {
  const config = {
    ...withOptionsApart(url),
    fallback_application_name: 'nest-a2a',
    connectionTimeoutMillis: 5 * DEADLINE_MS,
    keepAlive: true,
    verify: setUpSession(),
  };
  // Jobs need not wait for the disk: one that a crash loses is queued again from the store. A subscription would not be.
  const forJobs = { ...config, verify: setUpSession('SET synchronous_commit = off') };
  // BullMQ would give each queue a pool of ten connections.
  const shared = new bullmq.PostgresConnection({ ...forJobs, max: 4 });
  return {
    name: 'Postgres',
    async prepare() {
      // BullMQ's migration needs the right to create, even where it has nothing to do.
      const version = await bullmq.assertSchemaCompatibility(shared.pool).catch((error: unknown) => {
        if (error instanceof bullmq.SchemaMigrationRequiredError) return 0;
        throw error;
      });
      if (version < bullmq.LATEST_SCHEMA_VERSION)
        await migrate(new bullmq.PostgresConnection({ ...config, migrate: true }));
    },
    relay: (options) =>
      new bullmq.Relay({
        ...options,
        connection: { ...config, max: 2 },
        backend: bullmq.createPostgresRelayBackend,
      }),
    queue(name, options) {
      const all = { ...options, connection: config };
      const backend = new BatchingQueueBackend(shared, name, all, false);
      return Object.assign(new bullmq.Queue(name, all, () => backend), {
        priorities: () => backend.priorities(),
      });
    },
    worker(name, processor, options) {
      const connection = { ...forJobs, max: 2 };
      return new bullmq.Worker(
        name,
        processor,
        { ...options, connection },
        (_, all) =>
          new BatchingWorkerBackend(
            new bullmq.PostgresConnection(connection),
            name,
            { ...all, connection },
            true,
            name,
          ),
      );
    },
    close: () => shared.close(),
  };
}

async function migrate(connection: bullmq.PostgresConnection): Promise<void> {
  try {
    await connection.waitUntilReady();
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== NO_PRIVILEGE) throw cause;
    const remedy = 'Start the app once with a role that may create and change it.';
    throw new Error(`The schema bullmq is missing or out of date (${reasonOf(cause)}). ${remedy}`, { cause });
  } finally {
    await connection.close();
  }
}

/** BullMQ adds its `search_path` to the pool's `options`, and `pg` would put those of the URL in their place. */
function withOptionsApart(url: string): { connectionString: string; options?: string } {
  const start = url.indexOf('?') + 1;
  const query = new URLSearchParams(start ? url.slice(start) : '');
  const options = query.getAll('options').at(-1);
  if (options === undefined) return { connectionString: url };
  query.delete('options');
  return { connectionString: url.slice(0, start) + query.toString(), options };
}

/** BullMQ's functions are written for READ COMMITTED, whatever the database's default is. */
function setUpSession(moreSql = ''): PoolConfig['verify'] {
  // A broken connection also rejects the statement, and its error event would end the process.
  const ignore = (): void => {};
  return (client, done) => {
    void client
      .on('error', ignore)
      .query(`SET default_transaction_isolation = 'read committed'; ${moreSql}`)
      .then(() => done(), done)
      .finally(() => client.off('error', ignore));
  };
}

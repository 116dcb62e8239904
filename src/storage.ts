import { join } from 'node:path';
import { diskStorage, type A2aOptions } from 'nest-a2a';
import { bullmq } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';

/** SQLite in `DATA_DIR` by default. `DATABASE_URL` moves the tasks to Postgres with BullMQ, and `REDIS_URL` moves BullMQ to Redis. */
export function storage(): Pick<A2aOptions, 'store' | 'cluster' | 'files'> {
  const { DATA_DIR, DATABASE_URL, REDIS_URL } = process.env;
  const directory = DATA_DIR || '.data';
  return {
    store: DATABASE_URL
      ? postgresStore({ connectionString: DATABASE_URL })
      : sqliteStore({ path: join(directory, 'tasks.sqlite') }),
    cluster: REDIS_URL
      ? bullmq({ redis: REDIS_URL })
      : DATABASE_URL
        ? bullmq({ postgres: DATABASE_URL })
        : undefined,
    files: { storage: diskStorage({ directory: join(directory, 'files') }) },
  };
}

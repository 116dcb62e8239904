import { join } from 'node:path';
import { S3Client } from '@aws-sdk/client-s3';
import { diskStorage, type A2aOptions } from 'nest-a2a';
import { bullmq } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { s3Storage } from 'nest-a2a/s3';
import { sqliteStore } from 'nest-a2a/sqlite';

/**
 * SQLite and files in `DATA_DIR` by default. `DATABASE_URL` moves the tasks to Postgres with BullMQ,
 * `REDIS_URL` moves BullMQ to Redis, and `S3_BUCKET` moves the files to S3.
 */
export function storage(): Pick<A2aOptions, 'store' | 'cluster' | 'files'> {
  const { DATA_DIR, DATABASE_URL, REDIS_URL, S3_BUCKET } = process.env;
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
    files: {
      storage: S3_BUCKET
        ? s3Storage({ client: s3Client(), bucket: S3_BUCKET })
        : diskStorage({ directory: join(directory, 'files') }),
    },
  };
}

/** The region and the credentials come from the usual `AWS_` variables. `S3_ENDPOINT` is for a server other than Amazon's. */
function s3Client(): S3Client {
  const endpoint = process.env.S3_ENDPOINT || undefined;
  return new S3Client({ endpoint, forcePathStyle: Boolean(endpoint) });
}

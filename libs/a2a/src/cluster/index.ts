import './version.js';
import { checkKnown } from '../platform/settings/known-options.js';
import type { Cluster } from '../tasks/cluster.js';
import { redisBackend } from './backend.js';
import { BullmqCluster } from './bullmq-cluster.js';
import { postgresBackend } from './postgres-backend.js';

/** The options of `bullmq`: the URL of either `postgres` or `redis`, and optional settings. */
export type BullmqOptions = (
  | {
      /** BullMQ keeps its tables in the schema `bullmq` of this database. Needs `pg`. */
      postgres: string;
      redis?: undefined;
    }
  | {
      /** A `redis://` or `rediss://` URL, of Redis 6.2 or later. Needs `ioredis`. */
      redis: string;
      postgres?: undefined;
    }
) & {
  /** How many tasks of each queued skill version this process runs at once. The default is 50. */
  concurrency?: number;
  /** `false` makes a process that queues jobs and takes none. The default is `true`. */
  worker?: boolean;
  /** Keeps apart apps that share a server but not their tasks, such as staging and production. The default is `a2a`. */
  namespace?: string;
};

/**
 * Spreads queued skills and webhook deliveries over the processes that share a store, and makes them prompt.
 *
 * @example
 * ```ts
 * A2aModule.forRoot({ agents, store: postgresStore({ connectionString }), cluster: bullmq({ redis: redisUrl }) })
 * ```
 */
export function bullmq(options: BullmqOptions): Cluster {
  checkKnown(
    options,
    { postgres: true, redis: true, concurrency: true, worker: true, namespace: true },
    'bullmq',
  );
  const { postgres, redis, concurrency = 50, worker = true, namespace = 'a2a' } = options;
  if (!postgres === !redis) {
    throw new Error('bullmq() needs the URL of either postgres or redis. Give exactly one of them.');
  }
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new Error(
      `bullmq(): concurrency must be a whole number from 1 up, not ${JSON.stringify(concurrency)}.`,
    );
  }
  if (!/^[\w-]{1,64}$/.test(namespace)) {
    throw new Error(
      `bullmq(): namespace ${JSON.stringify(namespace)} is not usable. Give 1 to 64 letters, digits, - and _.`,
    );
  }
  const newBackend = postgres ? () => postgresBackend(postgres) : () => redisBackend(redis!);
  return new BullmqCluster(newBackend, { namespace, concurrency, worker });
}

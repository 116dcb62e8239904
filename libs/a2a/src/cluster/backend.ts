import * as bullmq from 'bullmq';
import type { Job, Queue, QueueOptions, Relay, RelayOptions, Worker, WorkerOptions } from 'bullmq';

export type TaskJob = Pick<Job<{ taskId: string }>, 'data' | 'moveToWait'>;
export type Processor = (job: TaskJob, token?: string) => Promise<void>;

export interface PriorityRange {
  first: number;
  last: number;
}

interface Reporting {
  on(event: 'error', listener: (error: Error) => void): unknown;
}
export type JobQueue = Pick<Queue, 'isPaused' | 'close' | 'waitUntilReady'> &
  Reporting & {
    add(name: string, data: TaskJob['data'], options: { jobId: string; priority?: number }): Promise<unknown>;
    /** Of the jobs that wait with one. `undefined` if there is none. */
    priorities(): Promise<PriorityRange | undefined>;
  };
export type JobWorker = Pick<Worker, 'pause' | 'close' | 'waitUntilReady'> & Reporting;

/** Makes BullMQ's objects on one kind of server. */
export interface Backend {
  name: 'Postgres' | 'Redis';
  /** Makes what BullMQ needs on the server, before any of its objects. */
  prepare?(): Promise<void>;
  relay(options: Omit<RelayOptions, 'connection' | 'backend'>): Relay;
  queue(name: string, options: Omit<QueueOptions, 'connection'>): JobQueue;
  worker(name: string, processor: Processor, options: Omit<WorkerOptions, 'connection'>): JobWorker;
  /** Ends what the objects share, and their attempts to reconnect. */
  close(): Promise<void>;
}

export function redisBackend(url: string): Backend {
  let closed = false;
  const waiting = { url, retryStrategy: (): number | null => (closed ? null : 500) };
  // Only a worker should wait for Redis to return.
  const failing = { ...waiting, enableOfflineQueue: false };
  return {
    name: 'Redis',
    relay: (options) => new bullmq.Relay({ ...options, connection: failing }),
    queue(name, options) {
      const queue = new bullmq.Queue(name, { ...options, connection: failing });
      // `getJobs` would miss a job that ends as it is read. The high half of a score is the job's priority.
      const at = async (index: number): Promise<number | undefined> => {
        const client = await queue.getBackend().client;
        const [, score] = await client.zrange(queue.toKey('prioritized'), index, index, { WITHSCORES: true });
        return score === undefined ? undefined : Math.floor(Number(score) / 2 ** 32);
      };
      const priorities = async (): Promise<PriorityRange | undefined> => {
        const [first, last] = await Promise.all([at(0), at(-1)]);
        return first && last ? { first, last } : undefined;
      };
      return Object.assign(queue, { priorities });
    },
    worker: (name, processor, options) =>
      new bullmq.Worker(name, processor, { ...options, connection: waiting }),
    async close() {
      closed = true;
    },
  };
}

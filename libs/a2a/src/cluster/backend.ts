import type { Job, Queue, QueueOptions, Relay, RelayOptions, Worker, WorkerOptions } from 'bullmq';

export type TaskJob = Pick<Job<{ taskId: string }>, 'data' | 'moveToWait'>;
export type Processor = (job: TaskJob, token?: string) => Promise<void>;

interface Reporting {
  on(event: 'error', listener: (error: Error) => void): unknown;
}
export type JobQueue = Pick<Queue, 'isPaused' | 'close' | 'waitUntilReady'> &
  Reporting & { add(name: string, data: TaskJob['data'], options: { jobId: string }): Promise<unknown> };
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

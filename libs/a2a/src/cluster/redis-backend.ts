import { Queue, Relay, Worker } from 'bullmq';
import type { Backend } from './backend.js';

export function redisBackend(url: string): Backend {
  let closed = false;
  const waiting = { url, retryStrategy: (): number | null => (closed ? null : 500) };
  // Only a worker should wait for Redis to return.
  const failing = { ...waiting, enableOfflineQueue: false };
  return {
    name: 'Redis',
    relay: (options) => new Relay({ ...options, connection: failing }),
    queue: (name, options) => new Queue(name, { ...options, connection: failing }),
    worker: (name, processor, options) => new Worker(name, processor, { ...options, connection: waiting }),
    async close() {
      closed = true;
    },
  };
}

import type { Cluster } from 'nest-a2a';

const nothing = async () => undefined;

/** A cluster that takes every job, and runs none. */
export const idleCluster: Cluster = {
  available: true,
  start: nothing,
  queueRun: nothing,
  queueDelivery: nothing,
  wake() {},
  follow: async () => false,
  pause: nothing,
  close: nothing,
};

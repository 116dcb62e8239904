import { setTimeout as sleep } from 'node:timers/promises';
import { isFinal } from './view.mjs';

const ALL = { limit: 1_000_000 };

/** The store for `{ path }` or `{ connectionString }`, not yet open. */
export async function storeFor(storage) {
  if (storage.path) return (await import('nest-a2a/sqlite')).sqliteStore(storage);
  return (await import('nest-a2a/postgres')).postgresStore(storage);
}

/** Every stored task's log, by task id, read past the agent once no ended task has clean-up left, or `signal` aborts. */
export async function readLogs(storage, signal) {
  const store = await storeFor(storage);
  await store.open({ onEvicted() {} });
  try {
    const isPending = ({ state, alarmAt }) => isFinal(state) && alarmAt !== undefined;
    while (!signal.aborted && (await store.list({}, ALL)).some(isPending)) await sleep(500);
    const logs = new Map();
    for (const { id } of await store.list({}, ALL)) {
      const entries = await store.read(id, 0, 2 ** 30);
      logs.set(
        id,
        entries.map((text) => JSON.parse(text)),
      );
    }
    return logs;
  } finally {
    await store.close();
  }
}

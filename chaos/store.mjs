/** The store for `{ path }` or `{ connectionString }`, not yet open. */
export async function storeFor(storage) {
  if (storage.path) return (await import('nest-a2a/sqlite')).sqliteStore(storage);
  return (await import('nest-a2a/postgres')).postgresStore(storage);
}

/** Every stored task's log, by task id, read past the agent. */
export async function readLogs(storage) {
  const store = await storeFor(storage);
  await store.open({ onEvicted() {} });
  try {
    const logs = new Map();
    for (const { id } of await store.list({}, { limit: 1_000_000 })) {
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

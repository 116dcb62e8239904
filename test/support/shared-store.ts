import { memoryStore, type TaskStore } from 'nest-a2a';

/** A store in memory that several apps can open and close in turn. */
export function sharedStore(): TaskStore {
  const store = memoryStore();
  return new Proxy(store, {
    get: (target: any, name: string) =>
      name === 'close' ? async () => undefined : target[name]?.bind?.(target),
  });
}

/** Has the task's lease run out, as it would some time after its process died. */
export async function expireLease(store: TaskStore, id: string, dueAt = 1): Promise<void> {
  await store.renew(await store.heads([id]), dueAt);
}

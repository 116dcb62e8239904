import type { TaskStore } from 'nest-a2a';
import { memoryStore as todays, type MemoryStoreOptions } from '../../libs/a2a/src/stores/memory-store';

const ADDED = ['takeAlarms', 'setAlarm'];

/** Stands in for the memory store while the release's tests run: a store with only the methods that the release knew. */
export function memoryStore(options?: MemoryStoreOptions): TaskStore {
  return new Proxy(todays(options), {
    get: (store: any, name: string) =>
      ADDED.includes(name) ? undefined : (store[name]?.bind?.(store) ?? store[name]),
  });
}

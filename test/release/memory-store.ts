import type { TaskStore } from 'nest-a2a';
import { memoryStore as todays, type MemoryStoreOptions } from '../../libs/a2a/src/stores/memory-store';

/** Stands in for the memory store while the release's tests run: a store with only the methods that the release knew. */
export function memoryStore(options?: MemoryStoreOptions): TaskStore {
  return Object.assign(todays(options), { takeAlarms: undefined, setAlarm: undefined });
}

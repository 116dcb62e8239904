import { memory } from './budget.js';

const MOST = 1000;
const IDLE_MS = 60_000;

/** Values that are kept for a minute, only to save loading them again, while `memory.caches` has room. */
export class MemoryCache<T> {
  private readonly entries = new Map<string, { value: T; release(): void }>();

  get(key: string): T | undefined {
    return this.entries.get(key)?.value;
  }

  /** Says whether there was room. What the key had before is gone either way. */
  set(key: string, value: T, weight: number): boolean {
    this.delete(key);
    const permit = memory.caches.tryTake(weight);
    if (!permit) return false;
    if (this.entries.size >= MOST) this.delete(this.entries.keys().next().value as string);
    const timer = setTimeout(() => this.delete(key), IDLE_MS).unref();
    this.entries.set(key, { value, release: () => (clearTimeout(timer), permit.release()) });
    return true;
  }

  delete(key: string): void {
    this.entries.get(key)?.release();
    this.entries.delete(key);
  }

  clear(): void {
    for (const key of this.entries.keys()) this.delete(key);
  }
}

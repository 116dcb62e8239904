import { getHeapStatistics } from 'node:v8';
import { MIB } from '../../wire/limits.js';
import { Permit, Semaphore, outOfMemory } from './semaphore.js';

/** Work up to this weight costs no more than its connection or its run does, and is never counted or kept waiting. */
export const FREE_BYTES = 16 * 1024;
/** Work up to this weight has a semaphore of its own, so that it never waits behind large work. */
export const SMALL_BYTES = MIB;

const FREE = new Permit(undefined, 0);

/** The memory that one kind of work may hold at a time. Weights are bytes of heap. */
export class Budget {
  private readonly small: Semaphore;
  private readonly large: Semaphore;

  constructor(readonly capacity: number) {
    this.small = new Semaphore(capacity / 2);
    this.large = new Semaphore(capacity);
  }

  hasRoom(weight: number): boolean {
    return !this.semaphoreOf(weight)?.isFull;
  }

  /** For what is in memory already. Those who come later wait for it. */
  charge(weight: number): Permit {
    return weight <= FREE_BYTES ? FREE : new Permit(this.semaphoreOf(weight), weight);
  }

  tryTake(weight: number): Permit | undefined {
    return this.hasRoom(weight) ? this.charge(weight) : undefined;
  }

  /** Throws a 503 if there is no room now. */
  takeOrThrow(weight: number): Permit {
    if (!this.hasRoom(weight)) throw outOfMemory();
    return this.charge(weight);
  }

  /** Waits for room, and then rejects with a 503. */
  take(weight: number, first?: boolean): Promise<Permit> {
    return this.semaphoreOf(weight)?.take(weight, first) ?? Promise.resolve(FREE);
  }

  private semaphoreOf(weight: number): Semaphore | undefined {
    return weight <= FREE_BYTES ? undefined : weight <= SMALL_BYTES ? this.small : this.large;
  }
}

const heap = getHeapStatistics().heap_size_limit;

/**
 * The shares of the heap. They belong to the process, as the heap does, however many apps it has. Whoever holds
 * one of them may wait only for `reads`, and whoever holds `reads` for none, so nobody waits in a circle.
 */
export const memory = {
  /** Request bodies until they are answered, and listings as they are put together. */
  requests: new Budget(heap / 8),
  /** Logs as they are loaded, and replies, events and webhook deliveries until they are sent. */
  reads: new Budget(heap / 10),
  /** The tasks that run, or are being cleaned up, with what they have read of other tasks. */
  runs: new Budget(heap / 5),
  /** What every `MemoryCache` holds. */
  caches: new Budget(heap / 32),
};

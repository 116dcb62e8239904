import { A2aError } from '../../wire/errors.js';

/** How long work waits for its turn. It outlasts `SLOW_MS`, so that it gets the place of a caller that has stalled. */
const WAIT_MS = 20_000;
/** How long a caller may take to send or to read, before others can have its place. */
const SLOW_MS = 10_000;
const TICK_MS = 250;

export function outOfMemory(): A2aError {
  return new A2aError(
    'Unavailable',
    'The agent holds as much data as its memory allows. Try again shortly, or send large files by URL.',
  );
}

/**
 * A weighted semaphore: a capacity, and the queue of those who wait for it. Work is let in while any is left, however much it asks
 * for: nothing is too large ever to have a turn, and the excess is never more than one piece of work.
 */
export class Semaphore {
  private used = 0;
  private readonly queue: (() => void)[] = [];

  constructor(readonly capacity: number) {}

  get isFull(): boolean {
    return this.used >= this.capacity;
  }

  /** Rejects with a 503 if its turn is long in coming. `first` is for work that has had a turn, and needs more. */
  take(weight: number, first = false): Promise<Permit> {
    if (!this.isFull) return Promise.resolve(new Permit(this, weight));
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        clearTimeout(timer);
        resolve(new Permit(this, weight));
      };
      const timer = setTimeout(() => {
        this.queue.splice(this.queue.indexOf(admit), 1);
        reject(outOfMemory());
      }, WAIT_MS).unref();
      if (first) this.queue.unshift(admit);
      else this.queue.push(admit);
    });
  }

  change(by: number): void {
    this.used += by;
    while (by < 0 && !this.isFull && this.queue.length > 0) this.queue.shift()?.();
  }
}

/** A part of a semaphore's capacity. One with no semaphore is too little to count. */
export class Permit {
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private semaphore: Semaphore | undefined,
    private weight: number,
  ) {
    semaphore?.change(weight);
  }

  /** For when the true weight is known. It never waits. */
  resize(weight: number): void {
    const by = weight - this.weight;
    this.weight = weight;
    this.semaphore?.change(by);
  }

  /** It may be called more than once. */
  release(): void {
    const { semaphore } = this;
    this.semaphore = undefined;
    this.cancelOnStall();
    semaphore?.change(-this.weight);
  }

  /** After this turn of the event loop, by when whoever was given the value has dropped it or holds it itself. */
  releaseSoon(): void {
    if (this.semaphore) setImmediate(() => this.release());
  }

  /** For what only a caller can bring to an end: `cut` is called if it takes long, and the semaphore is full. */
  onStall(cut: () => void): void {
    // In ticks, so that a stall of this process is not held against the caller.
    let ticksLeft = SLOW_MS / TICK_MS;
    const tick = (): void => {
      if (--ticksLeft <= 0 && this.semaphore?.isFull) cut();
      else this.timer = setTimeout(tick, TICK_MS).unref();
    };
    if (this.semaphore) this.timer = setTimeout(tick, TICK_MS).unref();
  }

  /** Ends `onStall`. */
  cancelOnStall(): void {
    clearTimeout(this.timer);
  }
}

interface Slot {
  position: number;
  /** Set once there is something to hand over. */
  give?: () => void;
}

/** A stretch of the handler's code that runs without a pause. */
export interface Tick {
  /** It began with a result from here, and not with a timer, a query or whatever else the handler awaited. */
  isOrdered: boolean;
}

/**
 * Hands results to a handler in the order of their places in the log. Each gets a turn of the event loop to
 * itself, so that the code which awaits it has come to its next wait before the next result is given.
 */
export class ReplayOrder {
  private readonly queue: Slot[] = [];
  private scheduled = false;
  private current: Tick | undefined;

  constructor(private readonly onEmpty?: () => void) {}

  get isEmpty(): boolean {
    return this.queue.length === 0;
  }

  get tick(): Tick {
    return this.current ?? this.open(false);
  }

  /** Settles as `work` does, after all that is waiting here with an earlier position. */
  at<T>(position: number, work: T | Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const slot: Slot = { position };
      this.queue.splice(this.placeFor(position), 0, slot);
      const ready = (give: () => void): void => {
        slot.give = give;
        this.schedule();
      };
      Promise.resolve(work).then(
        (value) => ready(() => resolve(value)),
        (error: unknown) => ready(() => reject(error)),
      );
    });
  }

  /** For work that is not recorded, and takes longer on one run than on another: no result overtakes it. */
  first<T>(work: Promise<T>): Promise<T> {
    return this.at(-Infinity, work);
  }

  private placeFor(position: number): number {
    let [low, high] = [0, this.queue.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.queue[middle] as Slot).position <= position) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private schedule(): void {
    if (this.scheduled || !this.queue[0]?.give) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      const give = this.queue[0]?.give;
      if (!give) return;
      this.queue.shift();
      this.open(true);
      give();
      if (this.isEmpty) this.onEmpty?.();
      else this.schedule();
    });
  }

  private open(isOrdered: boolean): Tick {
    const tick = (this.current = { isOrdered });
    // What a microtask gives to `nextTick` runs when no microtask is left.
    queueMicrotask(() =>
      process.nextTick(() => {
        if (this.current === tick) this.current = undefined;
      }),
    );
    return tick;
  }
}

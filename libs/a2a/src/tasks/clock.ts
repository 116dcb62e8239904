import { LONGEST_TIMER_MS } from '../platform/settings/longest-timer.js';

interface Timer {
  time: number;
  check(): void;
}

/** The time by which tasks sleep and their deadlines pass. It is the real one, unless a test moves it on. */
export class Clock {
  /** The time that a test is moving the clock to. */
  horizon = 0;
  /** When the app was made, by the real time. */
  readonly startedAt = Date.now();
  private aheadMs = 0;
  private readonly timers = new Set<Timer>();

  /** The time of the earliest timer. */
  get next(): number {
    return Math.min(...Array.from(this.timers, ({ time }) => time));
  }

  /** How many timers there are. */
  get waiting(): number {
    return this.timers.size;
  }

  now(): number {
    return Date.now() + this.aheadMs;
  }

  /** A time to look again. It matters to no task, so a test that moves the clock need not stop at each. */
  later(ms: number): number {
    const time = this.now() + ms;
    return time < this.horizon ? this.horizon : time;
  }

  /** Calls `work` at that time, unless the returned function is called first. */
  at(time: number, work: () => void): () => void {
    let timeout: NodeJS.Timeout | undefined;
    const stop = (): void => {
      clearTimeout(timeout);
      this.timers.delete(timer);
    };
    const check = (): void => {
      clearTimeout(timeout);
      timeout = setTimeout(ring, Math.max(0, Math.min(time - this.now(), LONGEST_TIMER_MS)));
    };
    const ring = (): void => {
      if (this.now() < time) return check();
      stop();
      work();
    };
    const timer = { time, check };
    this.timers.add(timer);
    check();
    return stop;
  }

  /** Resolves at that time, or as soon as the signal aborts. */
  until(time: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        stop();
        signal.removeEventListener('abort', end);
        resolve();
      };
      const stop = this.at(time, end);
      if (signal.aborted) end();
      else signal.addEventListener('abort', end);
    });
  }

  moveTo(time: number): void {
    this.aheadMs += Math.max(0, Math.ceil(time) - this.now());
    for (const timer of this.timers) timer.check();
  }
}

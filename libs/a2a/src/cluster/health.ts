import { Logger } from '@nestjs/common';

/** How long the backend has to answer before it counts as away. */
export const DEADLINE_MS = 2000;
const PROBE_MS = 500;
const QUIET_MS = 60_000;

/** Knows whether the backend answers, and logs each change once. */
export class Health {
  available = true;
  private readonly logger = new Logger('A2aCluster');
  private readonly timer: NodeJS.Timeout;
  private probing: Promise<void> | undefined;
  private quietUntil = 0;
  private stopped = false;

  constructor(
    private readonly server: string,
    private readonly ping: () => Promise<unknown>,
  ) {
    this.timer = setInterval(() => void this.probe(), PROBE_MS).unref();
  }

  /** An outage makes every connection report errors, again and again. One on a healthy server is news. */
  report(error: unknown): void {
    void this.probe().then(() => {
      if (!this.available || Date.now() < this.quietUntil) return;
      this.quietUntil = Date.now() + QUIET_MS;
      this.logger.warn(`BullMQ on ${this.server} reports: ${reasonOf(error)}`);
    });
  }

  stop(): void {
    this.stopped = true;
    this.available = false;
    clearInterval(this.timer);
  }

  private probe(): Promise<void> {
    if (this.stopped) return Promise.resolve();
    return (this.probing ??= within(DEADLINE_MS, this.ping())
      .then(
        () => this.set(true, `${this.server} is back, and jobs are queued again.`),
        (error) => this.set(false, `${this.server} is away (${reasonOf(error)}). Queued skills answer 503.`),
      )
      .finally(() => (this.probing = undefined)));
  }

  private set(available: boolean, news: string): void {
    if (this.stopped || available === this.available) return;
    this.available = available;
    this.quietUntil = Date.now() + QUIET_MS;
    this.logger[available ? 'log' : 'error'](news);
  }
}

/** Rejects if `work` has not settled in time. A frozen server leaves its sockets open, and BullMQ would wait for good. */
export function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    // After a stall of this process the answer may be waiting unread, and sockets are read before an immediate.
    const timer = setTimeout(() => setImmediate(() => reject(new Error(`no answer within ${ms} ms`))), ms);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A refused connection to a name with several addresses has a code but no message. */
export function reasonOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || String(code);
}

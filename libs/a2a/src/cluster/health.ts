import { Logger } from '@nestjs/common';
import { DEADLINE_MS, reasonOf, within } from './deadline.js';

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

import { Logger } from '@nestjs/common';
import { quote } from '../../wire/errors.js';

const QUIET_MS = 60_000;
const HOSTS_PER_MINUTE = 100;

/** Tells the operator what the caller is not told. Callers choose the URLs, so each host is logged once a minute. */
export class RefusalLog {
  private readonly logger = new Logger('A2aOutbound');
  private readonly logged = new Set<string>();
  private since = 0;

  /** Only the host: the rest of a URL may be a secret. */
  add(host: string, addresses: string[] = []): void {
    if (Date.now() - this.since > QUIET_MS) {
      this.since = Date.now();
      this.logged.clear();
    }
    if (this.logged.has(host) || this.logged.size >= HOSTS_PER_MINUTE) return;
    this.logged.add(host);
    const found = addresses.length > 0 ? ` (${addresses.slice(0, 4).join(', ')})` : '';
    this.logger.warn(
      `Refused a webhook or a download at ${quote(host)}${found}. If the agent should reach it, add it to outbound.allow.`,
    );
  }
}

import { lookup as systemLookup, type LookupAddress, type LookupOptions } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { unescape } from 'node:querystring';
import type { Agent, Response } from 'undici';
import { Logger } from '@nestjs/common';
import { checkKnown } from '../settings/known-options.js';
import { quote } from '../../wire/errors.js';
import { AllowList } from './allow-list.js';
import { untilAborted } from './until-aborted.js';

/** Where webhooks and file downloads may connect. */
export interface OutboundOptions {
  /** `'public'`, host names, IP addresses and CIDR ranges. Default: `['public']`. */
  allow?: string[];
  /** Replaces the DNS resolver. */
  lookup?: LookupFunction;
}

/** A URL that the agent will not connect to. The message is safe to show to the caller. */
export class OutboundRefusedError extends Error {
  override readonly name = 'OutboundRefusedError';
}

const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const CHECK_TIMEOUT_MS = 2000;
/** A longer answer to a webhook costs the connection instead of being read. */
const MAX_DISCARDED_BYTES = 64 * 1024;

/** The HTTP client for URLs that callers choose. */
export class Outbound {
  private readonly allowed: AllowList;
  private readonly lookup: LookupFunction;
  private readonly refusals = new RefusalLog();
  private dispatcher: Agent | undefined;
  private isClosed = false;

  constructor(options: OutboundOptions = {}) {
    checkKnown(options, { allow: true, lookup: true }, 'outbound');
    const { allow = ['public'], lookup = systemLookup } = options;
    this.allowed = new AllowList(allow);
    this.lookup = lookup;
  }

  /** Rejects where a refusal can be known now. A name that does not resolve passes, since it may later. */
  async check(url: string): Promise<void> {
    const host = hostOf(this.admit(url));
    if (isIP(host) || this.allowed.hasName(host)) return;
    try {
      await untilAborted(this.resolve(host, {}), AbortSignal.timeout(CHECK_TIMEOUT_MS));
    } catch (error) {
      if (error instanceof OutboundRefusedError) throw error;
    }
  }

  /** Whether the app has listed the URL's host itself, by its name or as an address, and so may trust it with a secret. */
  lists(url: string): boolean {
    const host = URL.canParse(url) ? hostOf(new URL(url)) : '';
    return this.allowed.hasName(host) || this.allowed.listsAddress(host);
  }

  /** Resolves to the response's status. Follows no redirect. */
  async post(
    url: string,
    { headers, body, signal }: { headers: Record<string, string>; body: string; signal: AbortSignal },
  ): Promise<number> {
    const target = this.admit(url);
    const { request, dispatcher } = await this.httpClient();
    const sent = request(withoutUser(target), {
      method: 'POST',
      headers: withUser(target, headers),
      body,
      signal,
      dispatcher,
    });
    // undici looks at the signal only once it has a connection.
    const response = await untilAborted(sent, signal);
    // The status is the whole answer, so a body that breaks off or never ends changes nothing.
    await response.body.dump({ limit: MAX_DISCARDED_BYTES }).catch(() => undefined);
    return response.statusCode;
  }

  /** Follows redirects, checking each hop. Any header may be a credential, so none leaves the first origin. */
  async get(
    url: string,
    { headers = {}, signal }: { headers?: Record<string, string>; signal: AbortSignal },
  ): Promise<Response> {
    let target = this.admit(url);
    const { fetch, dispatcher } = await this.httpClient();
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      const response = await fetch(withoutUser(target), {
        headers: withUser(target, headers),
        signal,
        redirect: 'manual',
        dispatcher,
      }).catch((error: Error) => Promise.reject(signal.aborted ? error : (error.cause ?? error)));
      const location = response.headers.get('location');
      if (!REDIRECTS.has(response.status) || location === null) return response;
      await response.body?.cancel();
      const next = this.admit(location, target);
      if (next.origin !== target.origin) headers = {};
      target = next;
    }
    throw new OutboundRefusedError(`the URL redirects more than ${MAX_REDIRECTS} times`);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.dispatcher?.destroy();
  }

  /** undici is slow to load, and many agents never call out. */
  private async httpClient() {
    const undici = await import('undici');
    if (this.isClosed) throw new undici.errors.ClientDestroyedError();
    // The socket dials what this lookup gives it, so a name cannot change its answer after the check.
    const lookup: LookupFunction = (hostname, options, callback) => {
      this.resolve(hostname, options).then(
        (found) => (options.all ? callback(null, found) : callback(null, found[0].address, found[0].family)),
        (error: Error) => callback(error, []),
      );
    };
    this.dispatcher ??= new undici.Agent({ connect: { lookup } });
    return { request: undici.request, fetch: undici.fetch, dispatcher: this.dispatcher };
  }

  /** Sockets skip the lookup for an IP address, so those are judged here, as the URL parser spells them. */
  private admit(text: string, base?: URL): URL {
    const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
    if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
      throw new OutboundRefusedError('outbound.allow admits only absolute http and https URLs');
    }
    const host = hostOf(url);
    const possible = isIP(host)
      ? this.allowed.hasAddress(host)
      : this.allowed.hasName(host) || this.allowed.hasAddresses;
    if (!possible) throw this.refuse(host);
    return url;
  }

  /** The addresses of a name that may be dialled. */
  private async resolve(
    hostname: string,
    options: LookupOptions,
  ): Promise<[LookupAddress, ...LookupAddress[]]> {
    const found = await new Promise<LookupAddress[]>((resolve, reject) => {
      this.lookup(hostname, { ...options, all: true }, (error, answer) => {
        if (error) reject(error);
        else resolve(typeof answer === 'string' ? [{ address: answer, family: isIP(answer) }] : answer);
      });
    });
    if (found.length === 0) throw Object.assign(new Error('The name has no address.'), { code: 'ENOTFOUND' });
    const trusted = this.allowed.hasName(hostname);
    const [first, ...others] = found.filter(({ address }) => trusted || this.allowed.hasAddress(address));
    if (!first) throw this.refuse(hostname, found);
    return [first, ...others];
  }

  /** The error names no host: after a redirect or a lookup, that would be one the caller did not know. */
  private refuse(host: string, found: LookupAddress[] = []): OutboundRefusedError {
    this.refusals.add(
      host,
      found.map(({ address }) => address),
    );
    return new OutboundRefusedError('the URL leads to an address that outbound.allow does not admit');
  }
}

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

function withoutUser(url: URL): string {
  return url.origin + url.pathname + url.search;
}

/** A URL's `user:password@` means Basic authentication, unless the request has its own. */
function withUser({ username, password }: URL, headers: Record<string, string>): Record<string, string> {
  if (!username && !password) return headers;
  if (Object.keys(headers).some((name) => name.toLowerCase() === 'authorization')) return headers;
  const credentials = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return { ...headers, authorization: `Basic ${credentials}` };
}

const QUIET_MS = 60_000;
const HOSTS_PER_MINUTE = 100;

/** Tells the operator what the caller is not told. Callers choose the URLs, so each host is logged once a minute. */
class RefusalLog {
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

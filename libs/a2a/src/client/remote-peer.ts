import { partsToFiles } from '../content/parts.js';
import { hostOf, type OutboundOptions } from '../platform/outbound/outbound.js';
import { type RemoteSkill, skillsOf } from './connection/card-skills.js';
import { Connection } from './connection/connection.js';
import { discover } from './connection/discover.js';
import { endpointsToTry } from './connection/endpoints.js';
import { AgentHttp } from './connection/http.js';
import { readCard } from './connection/read-card.js';
import { withRetries, worthRepeating } from './connection/retries.js';
import { httpUrl, readSettings } from './connection/settings.js';
import { Transport } from './connection/transport.js';
import { isPassing } from './errors.js';
import type { ConnectOptions } from './options.js';
import { type FileReader, Peer, readHeaders, type Scope } from './peer.js';

/** An agent on the network, which is found through its card. */
export class RemotePeer extends Peer {
  private readonly http = new AgentHttp(this.name, this.timeoutMs);
  private isForCredentials = false;
  private address: URL | undefined;
  private defaultOutbound: OutboundOptions | undefined;
  private connection: Promise<Connection> | undefined;

  /** With `pinned`, it sends to `url` itself, whatever address the card gives. */
  constructor(
    options: ConnectOptions,
    private readonly pinned = false,
  ) {
    super(readSettings(options));
  }

  async skills(scope: Scope): Promise<RemoteSkill[]> {
    const connection = await this.connect(scope);
    const { withSchemas, from } = connection.found;
    return (connection.skills ??= await skillsOf(withSchemas, {
      agent: this.name,
      base: from ?? (await this.addresses())[0],
      headers: await this.headers(scope),
      outbound: await this.outbound(),
      timeoutMs: this.timeoutMs,
    }));
  }

  async fileReader(): Promise<FileReader> {
    const outbound = await this.outbound();
    return (parts) => partsToFiles(parts, outbound);
  }

  /** Where the agent's files may come from. */
  private async outbound(): Promise<OutboundOptions> {
    return (
      this.settings.outbound ??
      (this.defaultOutbound ??= { allow: ['public', ...(await this.addresses()).map(hostOf)] })
    );
  }

  /** Calls at the same time share one fetch of the card, so no one call's signal stops it. */
  protected connect({ parent, headers }: Scope): Promise<Connection> {
    const hasCredentials = (this.settings.headers ?? headers) !== undefined;
    const open = (): Promise<Connection> => this.open({ parent, headers }, hasCredentials);
    // Addresses that are chosen for a call with no credentials may not be fit for them.
    if (this.connection && (this.isForCredentials || !hasCredentials)) {
      // The fetch has another call's headers, whose failure is not this one's to hear of.
      return this.connection.catch((error: unknown) => (isPassing(error) ? Promise.reject(error) : open()));
    }
    this.isForCredentials = hasCredentials;
    this.connection = open().catch((error: unknown) => {
      this.connection = undefined;
      throw error;
    });
    return this.connection;
  }

  /** The agent may have moved, and then its card says where to. */
  protected override disconnect(): void {
    this.connection = undefined;
  }

  protected async headers(scope: Scope): Promise<Record<string, string>> {
    return { 'user-agent': 'nest-a2a', ...(await readHeaders(scope, this.settings.headers)) };
  }

  private async url(): Promise<URL | undefined> {
    const { url } = this.settings;
    if (url === undefined) return undefined;
    return (this.address ??= httpUrl(typeof url === 'function' ? await url() : url, this.name));
  }

  /** The addresses in the options, which unlike those on a fetched card are the app's own choice. */
  private async addresses(): Promise<URL[]> {
    const { card, endpoint } = this.settings;
    const onCard =
      card instanceof URL ? [{ url: card.href }] : card && readCard(card).card.supportedInterfaces;
    const all = [(await this.url())?.href, endpoint?.url, ...(onCard ?? []).map(({ url }) => url)];
    return all.flatMap((url) => (url?.startsWith('http') && URL.canParse(url) ? new URL(url) : []));
  }

  private async open(scope: Scope, hasCredentials: boolean): Promise<Connection> {
    const { name: agent, card: given, endpoint, trustedKeys } = this.settings;
    const url = await this.url();
    const headers = { ...(await this.headers(scope)), accept: 'application/json', 'a2a-version': '1.0' };
    const get = (cardUrl: URL): Promise<string> =>
      withRetries(worthRepeating, () => this.http.text({ method: 'GET', url: cardUrl, headers }));
    const found = await discover({ agent, url, given, get, trustedKeys });
    const override = this.pinned && url ? { url: url.href } : endpoint;
    const transports = endpointsToTry({
      agent,
      card: found.card,
      base: [found.from, url].find((each) => each?.protocol === 'https:'),
      given: override,
      hasCredentials,
    }).map((each) => new Transport(this.http, each));
    return new Connection(found, transports, !override);
  }
}

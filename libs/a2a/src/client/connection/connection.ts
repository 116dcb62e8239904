import type { AgentCard } from '../../wire/card.js';
import { MEDIA_TYPE_SCHEMAS } from '../../wire/extensions/media-type-schemas.js';
import { STRUCTURED_INPUT } from '../../wire/extensions/structured-input.js';
import { AgentCallError, hasCode, withRemedy } from '../errors.js';
import type { AgentEndpoint } from '../options.js';
import type { RemoteSkill } from './card-skills.js';
import type { FoundCard } from './discover.js';
import { chooseEndpoint, type Endpoint } from './endpoint.js';
import { legacyRestTransport } from './legacy-rest.js';
import { sdkTransport, type Transport } from './transport.js';

const EXTENSIONS_HEADER = /^(x-)?a2a-extensions$/i;

/** An agent whose card has been read, and what has been learnt of it since. */
export class Connection {
  readonly card: AgentCard;
  skills: RemoteSkill[] | undefined;
  private endpoint: Endpoint;
  /** Whether the agent is known to speak the endpoint's version. */
  private isSure: boolean;
  private readonly transports: Partial<Record<Endpoint['protocolVersion'], Promise<Transport>>> = {};

  constructor(
    agent: string,
    readonly found: FoundCard,
    private readonly given: AgentEndpoint | undefined,
  ) {
    this.card = found.card;
    this.endpoint = chooseEndpoint(agent, found.card, given);
    this.isSure = given?.protocolVersion !== undefined;
  }

  get protocolVersion(): Endpoint['protocolVersion'] {
    return this.endpoint.protocolVersion;
  }

  /**
   * Makes a request. Some cards claim the wrong version, and an agent runs nothing for a method that it does not
   * know, so until one has been understood, such a request is made again in the other version.
   */
  async attempt<T>(request: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    const { endpoint: claimed, isSure } = this;
    const other = { ...claimed, protocolVersion: claimed.protocolVersion === '1.0' ? '0.3' : '1.0' } as const;
    let refusal: unknown;
    for (const endpoint of isSure ? [claimed] : [claimed, other]) {
      try {
        const result = await request(endpoint);
        this.endpoint = endpoint;
        this.isSure = true;
        return result;
      } catch (error) {
        if (!isUnknownMethod(error, endpoint)) throw this.withAdvice(error);
        refusal ??= error;
      }
    }
    throw this.withAdvice(refusal);
  }

  transport(endpoint: Endpoint, fetchImpl: typeof fetch): Promise<Transport> {
    const { url, binding, protocolVersion } = endpoint;
    return (this.transports[protocolVersion] ??=
      binding === 'HTTP+JSON' && protocolVersion === '0.3'
        ? Promise.resolve(legacyRestTransport(url, fetchImpl))
        : sdkTransport(endpoint, fetchImpl));
  }

  /** Adds the card's extensions that the client understands to those that the headers name. */
  withExtensions(headers: Record<string, string>, { protocolVersion }: Endpoint): Record<string, string> {
    const understood = (this.card.capabilities.extensions ?? [])
      .filter(({ uri, required }) => uri === STRUCTURED_INPUT || (uri === MEDIA_TYPE_SCHEMAS && required))
      .map(({ uri }) => uri);
    const entries = Object.entries(headers);
    const named = entries.flatMap(([name, value]) => (EXTENSIONS_HEADER.test(name) ? value.split(',') : []));
    const all = [...new Set([...named.map((uri) => uri.trim()), ...understood])];
    if (all.length === 0) return headers;
    return {
      ...Object.fromEntries(entries.filter(([name]) => !EXTENSIONS_HEADER.test(name))),
      [protocolVersion === '0.3' ? 'X-A2A-Extensions' : 'A2A-Extensions']: all.join(','),
    };
  }

  /** An agent behind a proxy, or in a container, often puts the address that it listens on into its card. */
  private withAdvice(error: unknown): unknown {
    const { from } = this.found;
    if (!(error instanceof AgentCallError) || error.reason !== 'unreachable') return error;
    if (this.given || !from || from.origin === new URL(this.endpoint.url).origin) return error;
    return withRemedy(
      error,
      `That address is from its card at ${from.origin}. If it is an internal one, give the right one as the client's endpoint.`,
    );
  }
}

/** How agents turn down the other version's methods. */
function isUnknownMethod(error: unknown, { binding }: Endpoint): boolean {
  if (!(error instanceof AgentCallError)) return false;
  if (binding === 'HTTP+JSON') return error.httpStatus === 404 || error.httpStatus === 405;
  return hasCode(error, 'InvalidRequest', 'MethodNotFound', 'VersionNotSupported');
}

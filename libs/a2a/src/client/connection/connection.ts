import type { AgentCard } from '../../wire/card.js';
import { MEDIA_TYPE_SCHEMAS } from '../../wire/extensions/media-type-schemas.js';
import { STRUCTURED_INPUT } from '../../wire/extensions/structured-input.js';
import { AgentCallError, hasCode, withRemedy } from '../errors.js';
import type { RemoteSkill } from './card-skills.js';
import type { FoundCard } from './discover.js';
import type { Endpoint, Transport } from './transport.js';

/** An agent whose card has been read, and what has been learnt of it since. */
export class Connection {
  readonly card: AgentCard;
  skills: RemoteSkill[] | undefined;
  /** The card's extensions that the client understands. */
  private readonly extensions: string[];

  /** `candidates` are the ways in which the agent may be reached, the likeliest first. */
  constructor(
    readonly found: FoundCard,
    private candidates: Transport[],
    private readonly isFromCard: boolean,
  ) {
    this.card = found.card;
    this.extensions = (this.card.capabilities.extensions ?? [])
      .filter(({ uri, required }) => uri === STRUCTURED_INPUT || (uri === MEDIA_TYPE_SCHEMAS && required))
      .map(({ uri }) => uri);
  }

  get protocolVersion(): Endpoint['protocolVersion'] | undefined {
    return this.candidates[0]?.endpoint.protocolVersion;
  }

  /**
   * Makes a request. An agent runs nothing for a route or a method that it does not know, so such a request goes to the
   * next candidate, and the first that is understood is kept.
   */
  async attempt<T>(request: (transport: Transport) => Promise<T>): Promise<T> {
    let refusal: unknown;
    for (const transport of this.candidates) {
      try {
        const result = await request(transport);
        this.candidates = [transport];
        return result;
      } catch (error) {
        if (!isNotUnderstood(error)) throw this.withAdvice(error, transport.endpoint);
        refusal ??= error;
      }
    }
    throw refusal;
  }

  /** Adds the client's extensions to those that the headers name, whose names are in lower case. */
  withExtensions(headers: Record<string, string>, { protocolVersion }: Endpoint): Record<string, string> {
    const { 'a2a-extensions': current, 'x-a2a-extensions': legacy, ...others } = headers;
    const named = [current, legacy].flatMap((list) => list?.split(',') ?? []).map((uri) => uri.trim());
    const all = [...new Set([...named, ...this.extensions])].join(',');
    if (all) others[protocolVersion === '0.3' ? 'x-a2a-extensions' : 'a2a-extensions'] = all;
    return others;
  }

  /** An agent behind a proxy, or in a container, often puts the address that it listens on into its card. */
  private withAdvice(error: unknown, { url }: Endpoint): unknown {
    const { from } = this.found;
    if (!(error instanceof AgentCallError) || error.reason !== 'unreachable') return error;
    if (!this.isFromCard || !from || from.origin === new URL(url).origin) return error;
    return withRemedy(
      error,
      `That address is from its card at ${from.origin}. If it is an internal one, give the right one as the client's endpoint.`,
    );
  }
}

function isNotUnderstood(error: unknown): boolean {
  if (!(error instanceof AgentCallError) || hasCode(error, 'TaskNotFound')) return false;
  if (error.httpStatus === 404 || error.httpStatus === 405) return true;
  return hasCode(error, 'InvalidRequest', 'MethodNotFound', 'VersionNotSupported');
}

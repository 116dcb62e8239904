import type { AgentCard } from '../../wire/card.js';
import type { ProtocolVersion } from '../../wire/types.js';
import { AgentCallError } from '../errors.js';
import type { AgentEndpoint } from '../options.js';
import { displayUrl } from './http.js';
import type { Endpoint } from './transport.js';

interface Choice {
  agent: string;
  card: AgentCard;
  /** The https address at which the app looked for the agent, if it did. */
  base: URL | undefined;
  /** The client's `endpoint`, which overrides the card. */
  given: AgentEndpoint | undefined;
  hasCredentials: boolean;
}

/** The endpoints to try, the likeliest first. Real cards have their versions and URLs wrong, so each has variants. */
export function endpointsToTry(choice: Choice): Endpoint[] {
  const { agent, card, given } = choice;
  const offered = card.supportedInterfaces.flatMap(({ url, protocolBinding, protocolVersion, tenant }) => {
    const binding = bindingNamed(protocolBinding);
    const usable = binding && (given || isHttpUrl(url));
    return usable ? [{ url, binding, protocolVersion: versionSpoken(protocolVersion), tenant }] : [];
  });
  if (given) {
    const chosen = overridden(offered, given);
    const all = variantsOf(chosen);
    return all.filter((each) => !given.protocolVersion || each.protocolVersion === chosen.protocolVersion);
  }
  if (offered.length === 0) {
    const lack = card.supportedInterfaces.some(({ url }) => URL.canParse(url))
      ? 'offers neither JSON-RPC nor HTTP+JSON on its card'
      : 'names no endpoint by an absolute URL on its card';
    const summary = `${lack}. If it has one, give it as the client's endpoint.`;
    throw new AgentCallError(agent, summary, { reason: 'invalid-response' });
  }

  // The card's order of bindings, and within each 1.0 first.
  const rank = ({ binding, protocolVersion }: Endpoint): number =>
    2 * Number(binding !== offered[0]?.binding) + Number(protocolVersion === '0.3');
  const all = keepingTls(
    offered.toSorted((a, b) => rank(a) - rank(b)),
    choice,
  ).flatMap(variantsOf);
  return [...new Map(all.map((each) => [JSON.stringify(each), each])).values()];
}

/** A binding by any of the names that cards give it. `undefined` for one that the client does not speak. */
export function bindingNamed(name: string | undefined): Endpoint['binding'] | undefined {
  const letters = (name || 'JSONRPC').toUpperCase().replace(/[^A-Z]/g, '');
  if (letters === 'JSONRPC') return 'JSONRPC';
  return ['HTTPJSON', 'REST'].includes(letters) ? 'HTTP+JSON' : undefined;
}

function isHttpUrl(text: string): boolean {
  return /^https?:/i.test(text) && URL.canParse(text);
}

/** 0.2 has the methods of 0.3, and a card from before 1.0 need not give a version. */
function versionSpoken(claimed: string | undefined): ProtocolVersion {
  return !claimed || /^\s*v?0\./i.test(claimed) ? '0.3' : '1.0';
}

/** What `given` leaves out comes from the card's interface that is most like it. */
function overridden(offered: Endpoint[], given: AgentEndpoint): Endpoint {
  const named = offered.find(({ url }) => url === given.url);
  const binding = bindingNamed(given.binding ?? (named ?? offered[0])?.binding) ?? 'JSONRPC';
  const wanted = given.protocolVersion ? versionSpoken(given.protocolVersion) : undefined;
  const inBinding = offered.filter((each) => each.binding === binding);
  const atUrl = inBinding.filter(({ url }) => url === given.url);
  const pool = atUrl.length > 0 ? atUrl : inBinding;
  const best = pool.findLast(({ protocolVersion }) => protocolVersion === (wanted ?? '1.0')) ?? pool[0];
  const protocolVersion = wanted ?? best?.protocolVersion ?? '1.0';
  return { url: given.url, binding, protocolVersion, tenant: best?.tenant };
}

/**
 * An agent behind a proxy that ends TLS often writes `http://` on its card. On the card's own host, the way that the card
 * came works too. Plain HTTP is the last resort, and never takes credentials.
 */
function keepingTls(offered: Endpoint[], { agent, base, hasCredentials }: Choice): Endpoint[] {
  if (!base) return offered;
  const plain = offered.filter(({ url }) => new URL(url).protocol === 'http:');
  const secure = offered.flatMap((endpoint) => {
    if (!plain.includes(endpoint)) return endpoint;
    const { hostname, pathname, search } = new URL(endpoint.url);
    return hostname === base.hostname ? { ...endpoint, url: base.origin + pathname + search } : [];
  });
  if (!hasCredentials) return [...secure, ...plain];
  if (secure.length > 0) return secure;
  const summary =
    `was reached over https, but its card names ${displayUrl(new URL((plain[0] as Endpoint).url))}, where the ` +
    "client's headers would travel unencrypted. Give its https address, or that one if you mean it, as the client's endpoint.";
  throw new AgentCallError(agent, summary, { reason: 'untrusted' });
}

/** The endpoint as claimed, and then in the other version. An HTTP+JSON URL may already end in a part of its routes. */
function variantsOf(endpoint: Endpoint): Endpoint[] {
  const other = endpoint.protocolVersion === '1.0' ? '0.3' : '1.0';
  if (endpoint.binding === 'JSONRPC') return [endpoint, { ...endpoint, protocolVersion: other }];
  const url = endpoint.url.replace(/\/message(:|%3A)(send|stream)\/?(?=\?|$)/i, '');
  const root = url.replace(/\/v1\/?(?=\?|$)/, '');
  const belowRoot: Endpoint[] = root === url ? [] : [{ ...endpoint, url: root, protocolVersion: '0.3' }];
  return [{ ...endpoint, url }, ...belowRoot, { ...endpoint, url, protocolVersion: other }];
}

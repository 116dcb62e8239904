import type { AgentCard } from '../../wire/card.js';
import { AgentCallError } from '../errors.js';
import type { AgentEndpoint } from '../options.js';

/** Where requests go, and in what form. */
export interface Endpoint extends Required<Omit<AgentEndpoint, 'protocolVersion'>> {
  protocolVersion: '1.0' | '0.3';
  tenant?: string;
}

/** A binding by any of the names that cards give it. `undefined` for one that the client does not speak. */
export function bindingNamed(name: string | undefined): Endpoint['binding'] | undefined {
  const letters = (name || 'JSONRPC').toUpperCase().replace(/[^A-Z]/g, '');
  if (letters === 'JSONRPC') return 'JSONRPC';
  return ['HTTPJSON', 'REST'].includes(letters) ? 'HTTP+JSON' : undefined;
}

/** 0.2 has the methods of 0.3, and a card from before 1.0 need not give a version. */
function versionSpoken(claimed: string | undefined): Endpoint['protocolVersion'] {
  return !claimed || /^\s*v?0\./i.test(claimed) ? '0.3' : '1.0';
}

/** The card's first binding that the client speaks, in 1.0 where it has that too. What is `given` overrides it. */
export function chooseEndpoint(agent: string, card: AgentCard, given: AgentEndpoint | undefined): Endpoint {
  const offered = card.supportedInterfaces.flatMap(({ url, protocolBinding, protocolVersion, tenant }) => {
    const binding = bindingNamed(protocolBinding);
    const usable = binding && (given || URL.canParse(url));
    return usable ? [{ url, binding, protocolVersion: versionSpoken(protocolVersion), tenant }] : [];
  });
  const named = offered.find(({ url }) => url === given?.url);
  const binding = given?.binding ? bindingNamed(given.binding) : (named ?? offered[0])?.binding;
  const wanted = given?.protocolVersion ? versionSpoken(given.protocolVersion) : undefined;
  const inBinding = offered.filter((each) => each.binding === binding);
  const atUrl = inBinding.filter(({ url }) => url === given?.url);
  const pool = atUrl.length > 0 ? atUrl : inBinding;
  const best = pool.findLast(({ protocolVersion }) => protocolVersion === (wanted ?? '1.0')) ?? pool[0];

  if (given) {
    const protocolVersion = wanted ?? best?.protocolVersion ?? '1.0';
    return { url: given.url, binding: binding ?? 'JSONRPC', protocolVersion, tenant: best?.tenant };
  }
  if (best) return best;
  const lack = card.supportedInterfaces.some(({ url }) => URL.canParse(url))
    ? 'offers neither JSON-RPC nor HTTP+JSON on its card'
    : 'names no endpoint by an absolute URL on its card';
  const summary = `${lack}. If it has one, give it as the client's endpoint.`;
  throw new AgentCallError(agent, summary, { reason: 'invalid-response' });
}

import { verifyCardSignature } from '../../platform/signing/card-signature.js';
import type { TrustedKeys } from '../../platform/signing/trusted-keys.js';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import { AgentCallError } from '../errors.js';
import { displayUrl } from './http.js';
import { type ReadCard, readCard } from './read-card.js';

const CARD_PATH = '/.well-known/agent-card.json';
const OLD_CARD_PATH = '/.well-known/agent.json';

interface Search {
  agent: string;
  /** The agent's URL, or its card's. */
  url: URL | undefined;
  /** The card, or its exact URL, where there is no need to look for it. */
  given: JsonObject | URL | undefined;
  get: (url: URL) => Promise<string>;
  trustedKeys: TrustedKeys | undefined;
}

export interface FoundCard extends ReadCard {
  raw: JsonObject;
  /** Where it was fetched from. */
  from?: URL;
}

/** Finds an agent's card, checks its signature, and gives it as 1.0 JSON. */
export async function discover(search: Search): Promise<FoundCard> {
  const { agent, url, given, trustedKeys } = search;
  let found: FoundCard;
  if (given instanceof URL) found = await fetchCard(search, given);
  else if (url && !given) found = await findCard(search, url);
  else found = { raw: given ?? {}, ...readCard(given ?? { name: agent }, url) };

  if (trustedKeys) {
    try {
      await verifyCardSignature(found.raw, trustedKeys);
    } catch (cause) {
      const summary = `has a card that cannot be trusted: ${(cause as Error).message}`;
      throw new AgentCallError(agent, summary, { reason: 'untrusted', cause });
    }
  }
  return found;
}

async function findCard(search: Search, url: URL): Promise<FoundCard> {
  if (url.pathname.endsWith('.json')) return fetchCard(search, url);
  const at = (pathname: string): Promise<FoundCard> =>
    fetchCard(search, Object.assign(new URL(url), { pathname }));
  const tryAt = (pathname: string): Promise<FoundCard | undefined> => at(pathname).catch(() => undefined);
  const base = url.pathname.replace(/\/$/, '');
  try {
    return await at(base + CARD_PATH);
  } catch (error) {
    if (!isMiss(error)) throw error;
    const old = await tryAt(base + OLD_CARD_PATH);
    if (old) return old;
    // The origin's card may be another agent's, so it counts only if it names this endpoint.
    const root = base ? await tryAt(CARD_PATH) : undefined;
    const endpoints = root?.card.supportedInterfaces.map((entry) => entry.url.replace(/\/$/, ''));
    if (root && endpoints?.includes(url.origin + base)) return root;
    // Last, since an endpoint may answer a GET with something that only looks like a card.
    const own = await tryAt(url.pathname);
    if (own) return own;
    throw error;
  }
}

/** For a path that they do not know, gateways also answer 400, 403 or 405, or with a page. */
function isMiss(error: unknown): boolean {
  if (!(error instanceof AgentCallError)) return false;
  return error.reason === 'invalid-response' || [400, 403, 404, 405].includes(error.httpStatus ?? 0);
}

async function fetchCard({ agent, get }: Search, from: URL): Promise<FoundCard> {
  const text = await get(from);
  try {
    const raw: unknown = JSON.parse(text);
    if (!isJsonObject(raw)) throw new Error('it is not a JSON object');
    const read = readCard(raw, from);
    const hasEndpoint = read.card.supportedInterfaces.some(({ url }) => URL.canParse(url));
    if (!hasEndpoint && !Array.isArray(raw.skills) && !raw.capabilities) {
      throw new Error('it names no endpoint, skills or capabilities');
    }
    return { raw, from, ...read };
  } catch (cause) {
    const summary = `has no agent card at ${displayUrl(from)}: ${(cause as Error).message}.`;
    throw new AgentCallError(agent, summary, { reason: 'invalid-response', cause });
  }
}

import { AgentCard as SdkAgentCard } from '@a2a-js/sdk';
import { isLegacyAgentCard, parseLegacyAgentCard } from '@a2a-js/sdk/compat/v0_3/client';
import { verifyCardSignature } from '../../signing/card-signature.js';
import type { TrustedKeys } from '../../signing/trusted-keys.js';
import type { AgentCard } from '../../wire/card.js';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import { AgentCallError } from '../errors.js';
import { displayUrl } from './peer-fetch.js';

const CARD_PATH = '/.well-known/agent-card.json';
const OLD_CARD_PATH = '/.well-known/agent.json';

interface Search {
  agent: string;
  url: URL;
  get: (url: URL) => Promise<Response>;
  trustedKeys: TrustedKeys | undefined;
}

/** Finds the card of the agent at a URL, checks its signature, and gives it as 1.0 JSON. */
export async function discover(search: Search): Promise<Found> {
  const { agent, trustedKeys } = search;
  const found = await findCard(search);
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

interface Found {
  raw: JsonObject;
  card: AgentCard;
}

async function findCard(search: Search): Promise<Found> {
  const { url } = search;
  if (url.pathname.endsWith('.json')) return readCard(search, url.pathname);
  const base = url.pathname.replace(/\/$/, '');
  try {
    return await readCard(search, base + CARD_PATH);
  } catch (error) {
    if (!(error instanceof AgentCallError) || error.httpStatus !== 404) throw error;
    const old = await readCard(search, base + OLD_CARD_PATH).catch(() => undefined);
    if (old) return old;
    // The origin's card may be another agent's, so it counts only if it names this endpoint.
    const root = base ? await readCard(search, CARD_PATH).catch(() => undefined) : undefined;
    const endpoints = root?.card.supportedInterfaces.map((entry) => entry.url.replace(/\/$/, ''));
    if (root && endpoints?.includes(url.origin + base)) return root;
    throw error;
  }
}

async function readCard({ agent, url, get }: Search, path: string): Promise<Found> {
  const cardUrl = Object.assign(new URL(url), { pathname: path });
  const response = await get(cardUrl);
  try {
    const raw = await response.json();
    if (!isJsonObject(raw)) throw new Error('it is not a JSON object');
    return { raw, card: asCard(raw) };
  } catch (cause) {
    const summary = `has no agent card at ${displayUrl(cardUrl)}: ${(cause as Error).message}.`;
    throw new AgentCallError(agent, summary, { reason: 'invalid-response', cause });
  }
}

function asCard(raw: JsonObject): AgentCard {
  const typed = isLegacyAgentCard(raw) ? parseLegacyAgentCard(raw) : SdkAgentCard.fromJSON(raw);
  if (!typed.supportedInterfaces.some(({ url }) => URL.canParse(url))) {
    throw new Error('it names no endpoint by an absolute URL');
  }
  // Protobuf's JSON leaves out what is empty.
  const card = SdkAgentCard.toJSON(typed) as AgentCard;
  card.description ??= '';
  card.capabilities ??= {};
  card.defaultInputModes ??= [];
  card.defaultOutputModes ??= [];
  card.skills ??= [];
  for (const skill of card.skills) skill.tags ??= [];
  for (const entry of card.supportedInterfaces) entry.url ??= '';
  return card;
}

import { readFile } from 'node:fs/promises';
import type { AgentCard } from '../wire/card.js';
import { quote } from '../wire/errors.js';
import { linkedSchema } from '../wire/extensions/linked-schemas.js';
import { isJsonObject, objectOf } from '../wire/json.js';
import {
  publishedSkills,
  SIDES,
  type PublishedSchema,
  type PublishedSkill,
} from '../wire/published-skills.js';
import { CliError, reasonOf } from './output.js';
import { fetchBytes, fetchJson, HttpStatusError, parseJson, type Credentials } from './fetch-json.js';

export interface ReadOptions {
  header?: Credentials['headers'];
  extended?: boolean;
  skill?: string[];
}

export interface PublishedAgent {
  name: string;
  skills: PublishedSkill[];
}

/** What the agent at a URL, or the card in a file, publishes, with referenced schemas fetched. */
export async function readCard(source: string, options: ReadOptions): Promise<PublishedAgent> {
  const { card, url, credentials } = /^https?:\/\//i.test(source)
    ? await download(source, options)
    : await open(source);
  const skills = publishedSkills(card).filter(({ id }) => options.skill?.includes(id) ?? true);
  for (const version of skills.flatMap(({ versions }) => versions)) {
    for (const side of SIDES) version[side] &&= await followReference(version[side], url, credentials);
  }
  return { name: typeof card.name === 'string' ? card.name : '', skills };
}

interface FetchedCard {
  card: AgentCard;
  url?: URL;
  credentials?: Credentials;
}

async function open(path: string): Promise<FetchedCard> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new CliError(`Cannot read ${path}: ${reasonOf(error)}. A URL must start with http:// or https://.`);
  });
  return { card: asCard(parseJson(bytes, path), path) };
}

async function download(source: string, { header = [], extended }: ReadOptions): Promise<FetchedCard> {
  if (!URL.canParse(source)) throw new CliError(`${source} is not a valid URL.`);
  const given = new URL(source);
  if (given.username || given.password) throw new CliError('Give credentials with --header, not in the URL.');
  const credentials = { origin: given.origin, headers: header };
  const { json, url } = await findCard(given, credentials);
  const card = asCard(json, url.href);
  return { card: extended ? await extendedCard(card, credentials) : card, url, credentials };
}

/** A URL may be an agent's or its card's, and agents older than 0.3 call the card `agent.json`. */
async function findCard(given: URL, credentials: Credentials): Promise<{ json: unknown; url: URL }> {
  if (given.pathname.endsWith('.json')) return fetchJson(given, credentials);
  const wellKnown = (name: string): URL => {
    const url = new URL(given);
    url.pathname = `${given.pathname.replace(/\/$/, '')}/.well-known/${name}`;
    return url;
  };
  const tried = [wellKnown('agent-card.json'), wellKnown('agent.json'), given];
  for (const url of tried) {
    try {
      return await fetchJson(url, credentials);
    } catch (error) {
      if (!(error instanceof HttpStatusError && [404, 405].includes(error.status))) throw error;
    }
  }
  throw new CliError(`There is no agent card at ${tried.join(' or ')}.`);
}

async function extendedCard(card: AgentCard, credentials: Credentials): Promise<AgentCard> {
  const endpoint = card.supportedInterfaces?.find(
    ({ protocolBinding, protocolVersion }) =>
      protocolBinding === 'JSONRPC' && protocolVersion?.startsWith('1.'),
  );
  if (!endpoint || !card.capabilities?.extendedAgentCard) {
    throw new CliError('This agent offers no extended card over JSON-RPC 1.0. Leave out --extended.');
  }
  const url = new URL(endpoint.url);
  if (url.origin !== credentials.origin) {
    throw new CliError(
      `The extended card is at ${url.origin}, and --header goes only to ${credentials.origin}.`,
    );
  }
  const request = {
    jsonrpc: '2.0',
    id: 1,
    method: 'GetExtendedAgentCard',
    params: { tenant: endpoint.tenant },
  };
  const { json } = await fetchJson(url, credentials, request);
  const { result, error } = objectOf(json);
  if (error) throw new CliError(`${url.href} refused the extended card: ${JSON.stringify(error)}.`);
  return asCard(result, url.href);
}

function asCard(json: unknown, source: string): AgentCard {
  const wrong = (why: string): CliError => new CliError(`${source} is not an agent card: ${why}.`);
  if (!isJsonObject(json) || !Array.isArray(json.skills)) throw wrong('it has no "skills" list');
  const nameless = json.skills.findIndex((skill) => !isJsonObject(skill) || typeof skill.id !== 'string');
  if (nameless >= 0) throw wrong(`skills[${nameless}] has no "id"`);
  const extensions = objectOf(json.capabilities).extensions ?? [];
  if (!Array.isArray(extensions) || !extensions.every(isJsonObject)) {
    throw wrong('capabilities.extensions is not a list of objects');
  }
  return json as unknown as AgentCard;
}

async function followReference(
  published: PublishedSchema,
  base?: URL,
  credentials?: Credentials,
): Promise<PublishedSchema> {
  const { link } = published;
  if (!link) return published;
  if (!URL.canParse(link.url, base?.href)) {
    throw new CliError(
      `The schema reference ${quote(link.url)} is not a full URL. Give the card's URL instead of a file.`,
    );
  }
  const url = new URL(link.url, base);
  const { bytes } = await fetchBytes(url, credentials);
  try {
    return { ...published, schema: linkedSchema(bytes, url, link), link: { ...link, url: url.href } };
  } catch (error) {
    throw new CliError(`${url.href} ${reasonOf(error)}.`);
  }
}

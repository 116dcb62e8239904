import { Outbound, type OutboundOptions } from '../../platform/outbound/outbound.js';
import type { AgentCard } from '../../wire/card.js';
import { linkedSchema } from '../../wire/extensions/linked-schemas.js';
import type { JsonObject } from '../../wire/json.js';
import { publishedSkills, type PublishedSchema } from '../../wire/published-skills.js';
import { AgentCallError } from '../errors.js';
import { displayUrl } from './http.js';

const MAX_SCHEMA_BYTES = 4 * 2 ** 20;

/** The JSON Schemas of one version of another agent's skill. A side that takes or gives no data has none. */
export interface RemoteSkillVersion {
  /** Absent where the card does not say. */
  version?: number;
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
}

/** A skill on another agent's card, with the schemas of its latest version. */
export interface RemoteSkill extends RemoteSkillVersion {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
  inputModes: string[];
  outputModes: string[];
  /** Every version that the card shows, lowest first. */
  versions: RemoteSkillVersion[];
}

/** How to get the schemas that a card only links to. */
export interface SchemaSource {
  agent: string;
  /** Where the card came from. */
  base?: URL;
  /** Sent only to the origin of `base`. */
  headers?: Record<string, string>;
  outbound?: OutboundOptions;
  timeoutMs: number;
}

export async function skillsOf(card: AgentCard, source: SchemaSource): Promise<RemoteSkill[]> {
  const outbound = new Outbound(source.outbound);
  const documents = new Map<string, Promise<Uint8Array>>();
  const schemaOf = async (published: PublishedSchema | undefined): Promise<JsonObject | undefined> => {
    if (!published?.link) return published?.schema;
    const { link } = published;
    const url = URL.canParse(link.url, source.base?.href) ? new URL(link.url, source.base) : undefined;
    try {
      if (!url) throw new Error('is not a URL');
      const [address = ''] = url.href.split('#');
      if (!documents.has(address)) documents.set(address, download(url, outbound, source));
      return linkedSchema(await (documents.get(address) as Promise<Uint8Array>), url, link);
    } catch (cause) {
      const where = url ? displayUrl(url) + url.hash : JSON.stringify(link.url);
      const summary = `has a schema that cannot be used: ${where} ${(cause as Error).message}.`;
      throw new AgentCallError(source.agent, summary, { reason: 'invalid-response', cause });
    }
  };

  try {
    return await Promise.all(
      publishedSkills(card).map(async (skill) => {
        const versions = await Promise.all(
          skill.versions.map(async ({ version, input, output }) => ({
            version,
            inputSchema: await schemaOf(input),
            outputSchema: await schemaOf(output),
          })),
        );
        return { ...skill, ...versions.at(-1), versions };
      }),
    );
  } finally {
    await outbound.close();
  }
}

/** The agent chose this URL, so it passes the same guard as a reply's files. */
async function download(url: URL, outbound: Outbound, source: SchemaSource): Promise<Uint8Array> {
  const { base, timeoutMs } = source;
  if (url.protocol !== 'https:' && url.hostname !== base?.hostname) {
    throw new Error("is neither an https URL nor on the agent's own host");
  }
  try {
    const headers = url.origin === base?.origin ? source.headers : undefined;
    const response = await outbound.get(url.href, { headers, signal: AbortSignal.timeout(timeoutMs) });
    if (!response.ok) throw new Error(`the answer was HTTP ${response.status}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      if ((size += chunk.length) > MAX_SCHEMA_BYTES) throw new Error('it is larger than 4 MiB');
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (cause) {
    throw new Error(`cannot be fetched: ${(cause as Error).message}`, { cause });
  }
}

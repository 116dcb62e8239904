import type { AgentCard, AgentExtension } from '../card.js';
import { isJsonObject, type JsonObject } from '../json.js';

/** The draft extension that publishes a schema for each media type. */
export const MEDIA_TYPE_SCHEMAS = 'https://a2a-protocol.org/extensions/media-type-schemas/v1';

export interface TypedSchema {
  mediaType: string;
  schema: JsonObject;
}

/** One side of one version of a skill's contract. */
export interface ContractName {
  agentId: string;
  skillId: string;
  side: 'input' | 'output';
  version: number;
}

/** An agent's id holds no dot, so the name can be taken apart again. */
export function contractMediaType({ agentId, skillId, side, version }: ContractName): string {
  return `application/vnd.${agentId}.${skillId}.${side}.v${version}+json`;
}

export function parseContractMediaType(mediaType: string): ContractName | undefined {
  const match = /^application\/vnd\.([\w-]+)\.([\w.-]+)\.(input|output)\.v(\d+)\+json$/.exec(mediaType);
  if (!match) return undefined;
  const [, agentId = '', skillId = '', side, version] = match;
  return { agentId, skillId, side: side === 'input' ? 'input' : 'output', version: Number(version) };
}

export function declareMediaTypeSchemas(schemas: TypedSchema[]): AgentExtension {
  return {
    uri: MEDIA_TYPE_SCHEMAS,
    description: 'The JSON Schema of each media type that the skills take and give.',
    params: { schemas: schemas.map(({ mediaType, schema }) => ({ mediaType, schema })) },
  };
}

/** The schemas that a card carries inline. */
export function readMediaTypeSchemas(card: Pick<AgentCard, 'capabilities'>): TypedSchema[] {
  const entries = card.capabilities?.extensions?.find(({ uri }) => uri === MEDIA_TYPE_SCHEMAS)?.params
    ?.schemas;
  return (Array.isArray(entries) ? entries : []).flatMap((entry) =>
    isJsonObject(entry) && typeof entry.mediaType === 'string' && isJsonObject(entry.schema)
      ? [{ mediaType: entry.mediaType, schema: entry.schema }]
      : [],
  );
}

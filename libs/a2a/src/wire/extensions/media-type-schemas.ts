import type { AgentCard, AgentExtension } from '../card.js';
import { isJsonObject, listOf, type JsonObject, type JsonValue } from '../json.js';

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

/** Where a schema is that a card does not carry. */
export interface SchemaLink {
  /** Its fragment, if any, selects a schema within the document. */
  url: string;
  /** The document's hash, in the form of Subresource Integrity. */
  digest?: string;
  dialect?: string;
}

/** A card's JSON Schemas. One that it gives by URL has a `link`, and only a `$ref` as its `schema`. */
export function readMediaTypeSchemas(
  card: Pick<AgentCard, 'capabilities'>,
): (TypedSchema & { link?: SchemaLink })[] {
  const entries = card.capabilities?.extensions?.find(({ uri }) => uri === MEDIA_TYPE_SCHEMAS)?.params
    ?.schemas;
  return listOf(entries)
    .filter(isJsonObject)
    .flatMap((entry) => {
      const [mediaType, url, digest, dialect] = [entry.mediaType, entry.url, entry.digest, entry.dialect].map(
        (value) => (typeof value === 'string' ? value : undefined),
      );
      // The extension also has room for other schema languages, which describe files.
      if (!mediaType || (dialect && !dialect.includes('json-schema.org/'))) return [];
      const schema = asSchemaObject(entry.schema, dialect);
      if (schema) return [{ mediaType, schema }];
      return url ? [{ mediaType, schema: { $ref: url }, link: { url, digest, dialect } }] : [];
    });
}

/** A schema as an object, though it may be `true` or `false`, in `dialect` unless it names its own. */
export function asSchemaObject(value: JsonValue | undefined, dialect?: JsonValue): JsonObject | undefined {
  if (typeof value === 'boolean') return value ? {} : { not: {} };
  if (!isJsonObject(value)) return undefined;
  return dialect ? { $schema: dialect, ...value } : value;
}

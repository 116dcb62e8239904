import { createHash } from 'node:crypto';
import { dereference, type Schema } from '@cfworker/json-schema';
import { isJsonObject, type JsonObject, type JsonValue } from '../json.js';
import { asSchemaObject, type SchemaLink } from './media-type-schemas.js';

/** Strongest first. */
const ALGORITHMS = ['sha512', 'sha384', 'sha256'];

/**
 * The schema that a card's link names, from the bytes at its URL. It needs no other document. What is thrown says
 * what is wrong as the rest of a sentence that starts with the URL.
 */
export function linkedSchema(bytes: Uint8Array, url: URL, { digest, dialect }: SchemaLink): JsonObject {
  if (digest !== undefined) checkDigest(bytes, digest);
  let json: JsonValue;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes)) as JsonValue;
  } catch (cause) {
    throw new Error(`is not JSON in UTF-8: ${(cause as Error).message}`);
  }
  const document = asSchemaObject(json, dialect);
  if (!document) throw new Error('is not a JSON Schema object');
  return url.hash ? extract(document, url) : document;
}

/** As Subresource Integrity has it: any hash of the strongest algorithm that is listed may match. */
function checkDigest(bytes: Uint8Array, digest: string): void {
  const listed = digest.split(/\s+/).map((token) => /^(sha\d+)-([^?]+)/.exec(token) ?? []);
  const algorithm = ALGORITHMS.find((known) => listed.some(([, name]) => name === known));
  if (!algorithm) throw new Error('has a digest on the card that is not sha256, sha384 or sha512');
  const actual = createHash(algorithm).update(bytes).digest();
  if (
    !listed.some(([, name, hash = '']) => name === algorithm && actual.equals(Buffer.from(hash, 'base64')))
  ) {
    throw new Error('does not match the digest on the card, so it has changed since the card was written');
  }
}

/** The schema that the URL's fragment selects, with what it refers to as its own definitions. */
function extract(document: JsonObject, url: URL): JsonObject {
  const id = new URL(typeof document.$id === 'string' ? document.$id : '', url);
  id.hash = '';
  const lookup = dereference({ ...document, $id: id.href } as Schema);
  const root = lookup[id.href + url.hash] as JsonValue | undefined;
  if (root === undefined) throw new Error('names no schema in that document');

  const names = new Map<JsonValue, string>();
  const refTo = (uri: string): string => {
    const target = lookup[uri] as JsonValue | undefined;
    if (target === undefined) throw new Error(`refers to ${uri}, which is not in that document`);
    if (target === root) return '#';
    if (!names.has(target)) {
      const name = /[\w.-]*$/.exec(uri)?.[0] || 'schema';
      names.set(target, [...names.values()].includes(name) ? `${name}_${names.size}` : name);
    }
    return `#/$defs/${names.get(target)}`;
  };
  // A property may be called `$id` too, so only what `dereference` has marked is taken for a schema.
  const copy = (value: JsonValue): JsonValue => {
    if (Array.isArray(value)) return value.map(copy);
    if (!isJsonObject(value)) return value;
    const { __absolute_uri__: isSchema, __absolute_ref__: ref } = value as Schema;
    const kept = Object.entries(value).filter(
      ([key]) => !isSchema || !['$id', '$anchor', '$defs', 'definitions'].includes(key),
    );
    const copied = Object.fromEntries(kept.map(([key, inner]) => [key, copy(inner)]));
    return ref ? { ...copied, $ref: refTo(ref) } : copied;
  };

  const schema = asSchemaObject(copy(root), document.$schema) as JsonObject;
  const definitions: [string, JsonValue][] = [];
  // Copying one may add more.
  for (const [target, name] of names) definitions.push([name, copy(target)]);
  return definitions.length > 0 ? { ...schema, $defs: Object.fromEntries(definitions) } : schema;
}

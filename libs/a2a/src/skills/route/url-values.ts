import { randomUUID } from 'node:crypto';
import type { Report } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import { essenceOf, OCTET_STREAM } from '../../content/media-type.js';

// A URL, a header and a form hold only text. This is the way from JSON values to that text.

type Path = (string | number)[];

/** The schema that a `$ref` stands for. */
export function resolved(schema: JsonValue | undefined, $defs: JsonValue | undefined): JsonObject {
  if (!isJsonObject(schema)) return {};
  const target =
    typeof schema.$ref === 'string' && isJsonObject($defs) && $defs[schema.$ref.replace('#/$defs/', '')];
  return isJsonObject(target) ? target : schema;
}

/** The value with the types that its schema wants, as far as that gives the same text: `"5"` is 5, and one value a list. */
export function retyped(
  value: JsonValue,
  given: JsonValue | undefined,
  $defs: JsonValue | undefined,
): JsonValue {
  const { type, items, properties } = resolved(given, $defs);
  const types = [type ?? []].flat();
  if (value === null) return value;
  if (Array.isArray(value)) return value.map((item) => retyped(item, items, $defs));
  if (typeof value === 'object') {
    const entries = Object.entries(value).filter(([, inner]) => inner !== null) as [string, JsonValue][];
    const schemaOf = (key: string) => (isJsonObject(properties) ? properties[key] : undefined);
    return Object.fromEntries(entries.map(([key, inner]) => [key, retyped(inner, schemaOf(key), $defs)]));
  }
  const isNumeric = types.includes('number') || types.includes('integer');
  if (types.includes(typeof value) || (isNumeric && typeof value === 'number')) return value;
  const text = String(value);
  if (isNumeric && text.trim() !== '' && Number.isFinite(Number(text))) return Number(text);
  if (types.includes('boolean') && /^(true|false|1|0)$/.test(text)) return text === 'true' || text === '1';
  if (types.includes('array')) return [retyped(value, items, $defs)];
  return types.includes('string') ? text : value;
}

/** Reports what the request would lose or change. An empty list leaves no trace in a URL, so a filter would vanish. */
export function checkSendable(
  value: JsonValue | undefined,
  asText: boolean,
  path: Path,
  report: Report,
): void {
  if (asText && Number.isInteger(value) && !Number.isSafeInteger(value))
    report.add('has lost digits as a JSON number: send it as a string', path);
  if (typeof value !== 'object' || value === null || report.full) return;
  if (asText && Array.isArray(value) && (value.length === 0 || value.includes(null)))
    report.add(value.length === 0 ? 'must not be an empty list' : 'must not have null among its items', path);
  for (const key of Object.keys(value)) {
    const inner = (value as JsonObject)[key];
    // Fastify's body parser refuses these, so routes need not be ready for them.
    if (key === '__proto__' || (key === 'constructor' && isJsonObject(inner) && 'prototype' in inner))
      report.add('is not allowed as a name', [...path, key]);
    else if (asText || typeof inner === 'object') checkSendable(inner, asText, [...path, key], report);
  }
}

export function isFlatList(value: JsonValue | undefined): value is (string | number | boolean)[] {
  return Array.isArray(value) && value.every((item) => typeof item !== 'object');
}

/**
 * A value as the pairs of a query or a form: a list as a repeated name, and no null. An object goes in brackets
 * where the app's parser reads those, and elsewhere as JSON, which is how such apps take one.
 */
export function pairsOf(name: string, value: JsonValue | undefined, brackets: boolean): [string, string][] {
  if (value === null || value === undefined) return [];
  if (typeof value !== 'object') return [[name, String(value)]];
  const isNested = name.endsWith(']');
  if (isFlatList(value)) return value.map((item) => [isNested ? `${name}[]` : name, String(item)]);
  if (!brackets) return [[name, JSON.stringify(value)]];
  return Object.entries(value).flatMap(([key, inner]) => pairsOf(`${name}[${key}]`, inner, true));
}

/**
 * A form with these fields and files. A file by URL is fetched only when the route reads it, which is after its
 * guards. Of several `fileFields`, a file goes to the one in its part's `metadata.field`, or else to the first.
 */
export function multipart(
  fields: JsonValue | undefined,
  files: IncomingFile[],
  fileFields: string[],
): { type: string; body: AsyncIterable<Uint8Array> } {
  const boundary = randomUUID();
  const head = (name: string, rest = ''): string =>
    `--${boundary}\r\nContent-Disposition: form-data; name="${escaped(name)}"${rest}\r\n\r\n`;
  async function* body(): AsyncGenerator<Uint8Array> {
    for (const [field, value] of Object.entries(isJsonObject(fields) ? fields : {})) {
      const isOneItem = isFlatList(value) && value.length === 1;
      for (const [name, text] of pairsOf(
        isOneItem ? `${field}[]` : field,
        isOneItem ? value[0] : value,
        true,
      ))
        yield Buffer.from(`${head(name)}${text}\r\n`);
    }
    for (const file of files) {
      const named = file.metadata?.field;
      const type = essenceOf(file.mediaType) ?? OCTET_STREAM;
      const field = typeof named === 'string' ? named : (fileFields[0] ?? 'file');
      yield Buffer.from(head(field, `; filename="${escaped(file.name)}"\r\nContent-Type: ${type}`));
      yield* file.stream();
      yield Buffer.from('\r\n');
    }
    yield Buffer.from(`--${boundary}--\r\n`);
  }
  return { type: `multipart/form-data; boundary=${boundary}`, body: body() };
}

/** As browsers do it. A backslash could undo the closing quote. */
function escaped(name: string): string {
  return name.replaceAll(/["\r\n\\]/g, encodeURIComponent);
}

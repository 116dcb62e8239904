import type { Report } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';

// A route's pipes hold its rules, and its schema only describes them, so the schema is held to nothing but JSON
// types. Even those leave null alone, which `@IsOptional()` lets through.

type Path = (string | number)[];

const IN_WORDS: Partial<Record<string, string>> = {
  string: 'a string',
  number: 'a number',
  integer: 'an integer',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
};

/** The schema that a `$ref` stands for. */
export function resolved(schema: JsonValue | undefined, $defs: JsonValue | undefined): JsonObject {
  if (!isJsonObject(schema)) return {};
  const target =
    typeof schema.$ref === 'string' && isJsonObject($defs) && $defs[schema.$ref.replace('#/$defs/', '')];
  return isJsonObject(target) ? target : schema;
}

/** `inUrl` says that the value travels as text, where `"5"` and `5` are the same and one value can be a list. */
export function checkTypes(
  value: JsonValue,
  given: JsonValue | undefined,
  context: { $defs: JsonValue | undefined; inUrl: boolean; report: Report },
  path: Path,
): void {
  const { $defs, inUrl, report } = context;
  if (isPoison(path.at(-1), value)) return report.add('is not allowed as a name', path);
  if (value === null || report.full) return;
  const { type, properties, items } = resolved(given, $defs);
  const wanted = type !== undefined && wantedInstead(value, type, inUrl);
  if (wanted) return report.add(`must be ${wanted}`, path);
  if (inUrl && Number.isInteger(value) && !Number.isSafeInteger(value))
    return report.add('has lost digits as a JSON number: send it as a string', path);

  if (Array.isArray(value))
    value.forEach((item, index) => checkTypes(item, items, context, [...path, index]));
  if (!isJsonObject(value)) return;
  for (const [key, inner] of Object.entries(value)) {
    const schema = isJsonObject(properties) && Object.hasOwn(properties, key) ? properties[key] : undefined;
    checkTypes(inner as JsonValue, schema, context, [...path, key]);
  }
}

/** The types that the value should have had, in words, if it has none of them. */
function wantedInstead(value: JsonValue, type: JsonValue, inUrl: boolean): string | undefined {
  if (typeof type === 'string' && fits(value, type, inUrl)) return undefined;
  const types = (Array.isArray(type) ? type : [type]).filter((one) => one !== 'null') as string[];
  if (types.some((one) => fits(value, one, inUrl))) return undefined;
  return types.map((one) => IN_WORDS[one] ?? one).join(' or ');
}

/** Fastify's body parser refuses these, so its routes need not be ready for them. */
function isPoison(key: unknown, value: JsonValue): boolean {
  return key === '__proto__' || (key === 'constructor' && isJsonObject(value) && 'prototype' in value);
}

function fits(value: JsonValue, type: string, inUrl: boolean): boolean {
  if (typeof value === 'object') return type === (Array.isArray(value) ? 'array' : 'object');
  if (!inUrl) return typeof value === (type === 'integer' ? 'number' : type);
  const text = String(value);
  if (type === 'number' || type === 'integer') return text.trim() !== '' && Number.isFinite(Number(text));
  return type !== 'boolean' || text === 'true' || text === 'false';
}

import { isJsonObject, listOf, pointerKeys, type JsonObject, type JsonValue } from '../../wire/json.js';

export const DIALECT = 'https://json-schema.org/draft/2020-12/schema';

/** Keywords that describe a value and refuse none. */
export const ANNOTATIONS = new Set([
  'title',
  'description',
  'default',
  'examples',
  'deprecated',
  'readOnly',
  'writeOnly',
  '$comment',
]);

/**
 * The `$comment` on a schema that is a guide only, because the app's own code runs first and may accept
 * more. It is stored with questions and read back, so the wording is fixed.
 */
export const ADVISORY = 'The agent may accept other values here.';

/** A schema that demands what both do. Where they describe, the second wins. */
export function both(first: JsonObject, second: JsonObject): JsonObject {
  const merged = { ...first };
  for (const [keyword, value] of Object.entries(second)) {
    const held = merged[keyword];
    if (
      held === undefined ||
      held === value ||
      ANNOTATIONS.has(keyword) ||
      keyword === 'type' ||
      keyword === 'format'
    ) {
      merged[keyword] = value;
    } else if (keyword === 'items' && isJsonObject(held) && isJsonObject(value)) {
      merged.items = both(held, value);
    } else if (
      typeof held === 'number' &&
      typeof value === 'number' &&
      /^(exclusive)?(min|max)/i.test(keyword)
    ) {
      merged[keyword] = /min/i.test(keyword) ? Math.max(held, value) : Math.min(held, value);
    } else {
      merged.allOf = [
        ...listOf(merged.allOf),
        ...(keyword === 'allOf' ? listOf(value) : [{ [keyword]: value }]),
      ];
    }
  }
  return merged;
}

/** The same schema, which also takes `null`. */
export function orNull(schema: JsonObject): JsonObject {
  if (['$ref', 'oneOf', 'anyOf', 'allOf', 'not', 'if', 'const'].some((keyword) => keyword in schema)) {
    const entries = Object.entries(schema);
    const demands = Object.fromEntries(entries.filter(([keyword]) => !ANNOTATIONS.has(keyword)));
    const notes = Object.fromEntries(entries.filter(([keyword]) => ANNOTATIONS.has(keyword)));
    return { ...notes, anyOf: [demands, { type: 'null' }] };
  }
  const widened = { ...schema };
  if (schema.type !== undefined) widened.type = [...new Set([schema.type, 'null'].flat())];
  if (schema.enum !== undefined) widened.enum = [...new Set([...listOf(schema.enum), null])];
  return widened;
}

/** What a `$ref` such as `#/$defs/Lead` points at within `root`. Any other kind leads nowhere. */
export function resolveRef(root: JsonObject, ref: JsonValue | undefined): JsonObject | undefined {
  if (typeof ref !== 'string' || !/^#(\/|$)/.test(ref)) return undefined;
  try {
    const target = pointerKeys(decodeURIComponent(ref)).reduce<unknown>(
      (at, key) => (at as JsonObject | undefined)?.[key],
      root,
    );
    return isJsonObject(target) ? target : undefined;
  } catch {
    return undefined;
  }
}

/** The schemas of a tuple's places, and that of any further items. Drafts before 2020-12 list the places under `items`. */
export function itemsOf({
  prefixItems,
  items,
  additionalItems,
}: JsonObject): [JsonValue[], JsonValue | undefined] {
  return Array.isArray(items) ? [items, additionalItems] : [listOf(prefixItems), items];
}

/** JSON Schema reads every pattern with the `u` flag and no other. */
export function asPublished({ source, flags }: RegExp): RegExp | undefined {
  try {
    return /[imsvy]/.test(flags) ? undefined : new RegExp(source, 'u');
  } catch {
    return undefined;
  }
}

/** A description, if there is one, with a sentence after it. */
export function withSentence(description: JsonValue | undefined, sentence: string): string {
  return typeof description === 'string'
    ? `${description.replace(/(?<![.!?])$/, '.')} ${sentence}`
    : sentence;
}

export const isPrimitive = (value: unknown): value is JsonValue =>
  value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);

export const primitives = (values: unknown): JsonValue[] =>
  [...new Set(Array.isArray(values) ? values : [])].filter(isPrimitive);

/** A numeric enum also maps each number back to its name. Those names are no values. */
export function enumValues(entity: Record<string, unknown>): JsonValue[] {
  const isName = (key: string, value: unknown): boolean =>
    typeof value === 'string' && typeof entity[value] === 'number' && String(entity[value]) === key;
  return primitives(Object.entries(entity).flatMap(([key, value]) => (isName(key, value) ? [] : [value])));
}

export function typeOfValues(values: JsonValue[]): JsonValue {
  const numeric = values.every((value) => typeof value !== 'number' || Number.isInteger(value))
    ? 'integer'
    : 'number';
  const types = [
    ...new Set(
      values.map((value) => (value === null ? 'null' : typeof value === 'number' ? numeric : typeof value)),
    ),
  ];
  return types.length === 1 ? (types[0] as string) : types;
}

import { schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from '@cfworker/json-schema';
import { isJsonObject, type JsonObject, type JsonValue } from '../../../a2a/src/wire/json.js';

/** Formats that have an input of their own which gives what the format means. */
const INPUT_FORMATS: JsonValue[] = ['date', 'date-time', 'email', 'uri'];

/** Marks a choice that has to be made, because leaving it out would mean a default that nobody chose. */
export const MUST_CHOOSE = 'x-must-choose';
/** The library skips an empty schema, which would hide that the field exists. */
const ANY_VALUE = { $comment: 'any value' };

/** A 2020-12 schema as the form library, which knows draft 7, draws it best. The agent validates, so this may be looser. */
export function formSchema(schema: JsonObject, isAnswer: boolean): JsonObject {
  const root = untitled(adapt(schema, isAnswer));
  if (isJsonObject(root.$defs)) root.$defs = mapValues(root.$defs, untitled);
  return root;
}

/** A class's name says less about a field than the field's own. */
function untitled(schema: JsonValue): JsonObject {
  const { title: _, ...rest } = isJsonObject(schema) ? schema : {};
  return rest;
}

function adapt(schema: JsonValue, isAnswer: boolean): JsonValue {
  if (!isJsonObject(schema)) return schema;
  const adaptField = (field: JsonValue): JsonValue => adapt(field === true ? {} : field, isAnswer);
  const adapted = mapValues(withoutNull(schema), (value, keyword) => {
    if (Array.isArray(value)) return schemaArrayKeyword[keyword] ? value.map(adaptField) : value;
    if (schemaMapKeyword[keyword] && isJsonObject(value)) return mapValues(value, adaptField);
    return schemaKeyword[keyword] ? adapt(value, isAnswer) : value;
  });
  const { $id: _, prefixItems, format = null, ...rest } = adapted;
  if (INPUT_FORMATS.includes(format)) rest.format = format;
  if (rest.type === 'object' && !rest.properties && !rest.anyOf && !rest.oneOf)
    rest.additionalProperties ??= true;
  if (rest.type === 'array' && !prefixItems && (rest.items ?? true) === true) rest.items = ANY_VALUE;
  if (isAnswer && rest.default != null && isChoice(rest)) {
    delete rest.default;
    rest[MUST_CHOOSE] = true;
  }
  if (Object.keys(rest).length === 0) return ANY_VALUE;
  if (!prefixItems) return rest;
  return { ...rest, items: prefixItems, ...(isJsonObject(rest.items) && { additionalItems: rest.items }) };
}

/** A named enum is a `$ref`, and a union of literals a list of `const`. */
function isChoice({
  type,
  enum: values,
  $ref,
  anyOf,
  oneOf = anyOf,
  default: fallback,
}: JsonObject): boolean {
  const isListed = Array.isArray(oneOf) && oneOf.every((option) => isJsonObject(option) && 'const' in option);
  return type === 'boolean' || !!values || isListed || (!!$ref && typeof fallback !== 'object');
}

/** "This or null" is drawn as this alone. The JSON view can send the null. */
function withoutNull(schema: JsonObject): JsonObject {
  const { anyOf, ...rest } = schema;
  if (Array.isArray(anyOf)) {
    const options = anyOf.filter((option) => !isJsonObject(option) || option.type !== 'null');
    if (options.length === 1 && isJsonObject(options[0])) return withoutNull({ ...options[0], ...rest });
  }
  const result = { ...schema };
  if (Array.isArray(schema.type)) {
    const [type = 'null', ...others] = schema.type.filter((name) => name !== 'null');
    result.type = others.length > 0 ? [type, ...others] : type;
  }
  if (Array.isArray(schema.enum)) result.enum = schema.enum.filter((value) => value !== null);
  return result;
}

function mapValues(object: JsonObject, map: (value: JsonValue, key: string) => JsonValue): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}

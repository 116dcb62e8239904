import { isJsonObject, type JsonObject } from '../../../wire/json.js';

/** A keyword with which a schema could say something about a property that is not its own. */
const OPEN_ENDED = /^(allOf|anyOf|oneOf|not|if|\$ref|propertyNames|patternProperties|m..Properties)$/;

/** What n8n and Gemini CLI add to the arguments of every call. */
const CLIENTS_OWN = ['toolCallId', 'sessionId', 'chatInput', 'wait_for_previous'];

/** Whether clients of 2025 take this as a tool's schema. They refuse a whole listing over one that they do not. */
export function isObjectSchema({ type, properties = {} }: JsonObject): boolean {
  return type === 'object' && isJsonObject(properties) && Object.values(properties).every(isJsonObject);
}

/** Whether one more property can be added to this schema without changing what it says of the others. */
export function isPlainObjectSchema(schema: JsonObject): boolean {
  return isObjectSchema(schema) && !Object.keys(schema).some((keyword) => OPEN_ENDED.test(keyword));
}

/** An object with these properties and no others. */
export function objectSchema(properties: JsonObject, required: string[], $defs: JsonObject = {}): JsonObject {
  const schema: JsonObject = { type: 'object', properties, additionalProperties: false };
  if (required.length > 0) schema.required = required;
  if (Object.keys($defs).length > 0) schema.$defs = $defs;
  return schema;
}

/**
 * The arguments less those that the schema has no place for. A client adds such keys after its model has spoken, so
 * the model could never correct the call. But a key that resembles an absent field is kept, for the contract to
 * refuse: were `amount` dropped where `amountCents` was meant, a refund might be made in full.
 */
export function withoutAddedKeys(
  args: JsonObject,
  { properties, additionalProperties }: JsonObject,
): JsonObject {
  const declared = Object.keys(properties ?? {});
  const absent = declared.filter((field) => !Object.hasOwn(args, field));
  const isKept = (key: string): boolean =>
    declared.includes(key) ||
    (!CLIENTS_OWN.includes(key) &&
      (additionalProperties !== false || absent.some((field) => resembles(key, field))));
  return Object.fromEntries(Object.entries(args).filter(([key]) => isKept(key)));
}

/** Whether the names have four letters in a row in common, or differ only by two letters in one place. */
function resembles(key: string, field: string): boolean {
  const [a, b] = [key, field].map((name) => name.toLowerCase().replace(/[^\p{L}\d]/gu, '')) as [
    string,
    string,
  ];
  for (let at = 0; at + 4 <= b.length; at++) if (a.includes(b.slice(at, at + 4))) return true;
  const shorter = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < shorter && a[start] === b[start]) start++;
  while (start + end < shorter && a.at(-1 - end) === b.at(-1 - end)) end++;
  return start + end > 0 && Math.max(a.length, b.length) - start - end <= 2;
}

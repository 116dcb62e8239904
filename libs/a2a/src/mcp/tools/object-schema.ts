import { isJsonObject, type JsonObject } from '../../wire/json.js';

/** Whether clients of 2025 take this as a tool's schema. They refuse a whole listing over one that they do not. */
export function isObjectSchema({ type, properties = {} }: JsonObject): boolean {
  return type === 'object' && isJsonObject(properties) && Object.values(properties).every(isJsonObject);
}

/** An object with these properties and no others. */
export function objectSchema(properties: JsonObject, required: string[], $defs: JsonObject = {}): JsonObject {
  const schema: JsonObject = { type: 'object', properties, additionalProperties: false };
  if (required.length > 0) schema.required = required;
  if (Object.keys($defs).length > 0) schema.$defs = $defs;
  return schema;
}

/** Any value that JSON can hold. */
export type JsonValue = null | boolean | number | string | JsonValue[] | JsonObject;

/** A JSON object. */
export interface JsonObject {
  [key: string]: JsonValue;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value if it is a list, and else an empty one. */
export function listOf(value: JsonValue | undefined): JsonValue[] {
  return Array.isArray(value) ? value : [];
}

/** The value if it is an object, and else an empty one. */
export function objectOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** The value as whoever parses its JSON will have it. */
export function jsonCopy<T>(value: T): T {
  const text: string | undefined = JSON.stringify(value);
  return (text === undefined ? undefined : JSON.parse(text)) as T;
}

/** Some clients send any object or list as text. What is no JSON is passed on as it is, for its reader to judge. */
export function parsedIfJson(value: JsonValue): JsonValue {
  try {
    return typeof value === 'string' ? (JSON.parse(value) as JsonValue) : value;
  } catch {
    return value;
  }
}

/** A key as one step of a JSON Pointer (RFC 6901): `a/b` gives `/a~1b`. */
export function pointerStep(key: string | number): string {
  return `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`;
}

/** The keys that a JSON Pointer leads through. */
export function pointerKeys(pointer: string): string[] {
  const [, ...steps] = pointer.split('/');
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

import { isJsonObject, pointerStep, type JsonObject, type JsonValue } from '../../wire/json.js';

/** Enough for any form that a person corrects in words, and within what providers take in an enum. */
const MAX_POINTERS = 200;

/** The JSON Pointers of an object's fields, at any depth. */
export function pointersIn(value: JsonValue | undefined, at = ''): string[] {
  if (!isJsonObject(value)) return [];
  const own = Object.keys(value).map((key) => at + pointerStep(key));
  const inner = Object.entries(value).flatMap(([key, field]) => pointersIn(field, at + pointerStep(key)));
  return [...own, ...inner].slice(0, MAX_POINTERS);
}

/**
 * The data so far, less what the caller withdrew, with what the caller changed. A field that a model
 * forgets to repeat must not vanish: a refund without its amount may be a full one. A list is replaced whole.
 */
export function corrected(
  previous: JsonValue | undefined,
  changes: JsonValue | undefined,
  withdrawn: unknown[],
  at = '',
): JsonValue | undefined {
  if (!isJsonObject(previous) || (changes !== undefined && !isJsonObject(changes)))
    return changes === undefined ? previous : changes;
  const before = new Map(
    Object.entries(previous).filter(([key]) => !withdrawn.includes(at + pointerStep(key))),
  );
  const after = new Map(Object.entries(changes ?? {}));
  const keys = [...new Set([...before.keys(), ...after.keys()])];
  return Object.fromEntries(
    keys.map((key) => [key, corrected(before.get(key), after.get(key), withdrawn, at + pointerStep(key))]),
  ) as JsonObject;
}

import type { JsonValue } from '../../wire/json.js';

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

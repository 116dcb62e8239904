import { isPlain, isWritableDate, readDateTime, readDay, type Properties } from '../values/index.js';
import { transformOf, type Class, type WireProperty } from './metadata/index.js';
import { entriesOf, fits, type Plan, type Slot, type ValueType } from './plan/index.js';

/**
 * An instance that stands for an object typed as the DTO, so that getters, constraints and transforms find
 * what they expect. `renamed` says that the object has the wire's names already.
 */
export function asInstance(plan: Plan, source: Properties, renamed: boolean): Properties {
  const instance = Object.create(plan.cls.prototype as object) as Properties;
  let initials: Properties | undefined;
  for (const key of Object.keys(source)) if (!(key in instance)) instance[key] = source[key];
  for (const { property, output, computed, initial } of plan.fields) {
    const name = renamed && output && output.name in source ? output.name : property;
    let value = source[name];
    if (value === undefined && initial !== undefined && !renamed)
      value = (initials ??= plan.create())[property];
    if (value === undefined) continue;
    if (computed || (renamed && plan.hasSetters))
      Object.defineProperty(instance, property, { value, configurable: true });
    else instance[property] = value;
  }
  return instance;
}

/** A value may come in the form that it has on the wire, as after a step or `ClassSerializerInterceptor`. */
export function fromWireForm(type: ValueType, value: unknown): unknown {
  switch (type.kind) {
    case 'date-time':
      return typeof value === 'string' ? (readDateTime(value) ?? value) : value;
    case 'date':
      return typeof value === 'string' ? (readDay(value) ?? readDateTime(value) ?? value) : value;
    case 'string':
      return typeof value === 'object' && value !== null ? asText(value) : value;
    case 'set':
      return Array.isArray(value) ? new Set(value) : value;
    case 'map':
      return isPlain(value) ? new Map(Object.entries(value)) : value;
    default:
      return value;
  }
}

/** A Date, a decimal or a database's id is text once it is JSON. */
function asText(value: object): unknown {
  if (value instanceof Date) return isWritableDate(value) ? value.toISOString() : value;
  const json = (value as { toJSON?: unknown }).toJSON;
  const text: unknown = typeof json === 'function' ? json.call(value) : undefined;
  return typeof text === 'string' ? text : value;
}

/**
 * Whether a value under a `@Transform` is not yet of its declared type, as an ORM's decimal for a `number` is
 * not, or a missing value that the transform computes.
 */
export function needsTransformFirst(slot: Slot, given: unknown, isComputed: boolean): boolean {
  if (given === undefined || given === null) return given === undefined && isComputed && slot.required;
  const { type } = slot;
  const value = fromWireForm(type, given);
  if (!fits(type, value)) return true;
  if (!('item' in type)) return false;
  for (const [, item] of entriesOf(value)) if (needsTransformFirst(type.item, item, false)) return true;
  return false;
}

type Transform = NonNullable<WireProperty['transform']>;

/**
 * The way out for a value that `transform` may have been over on its way into the instance. One that would be converted
 * again and again, as from cents to euros or by a prefix, gets only the `toPlainOnly` transforms. A mask always applies.
 */
export function afterReading(cls: Class, property: string, transform: Transform): Transform {
  const oneWay = transformOf(cls, property, 'output', true) ?? ((value) => value);
  return (value, owner) =>
    (convertsAgain((given) => transform(given, owner), value) ? oneWay : transform)(value, owner);
}

/** Whether `convert` hides nothing of the value, and would change its own result once more. */
function convertsAgain(convert: (value: unknown) => unknown, value: unknown): boolean {
  // A transform may change its argument in place.
  const onCopy = (given: unknown): unknown =>
    convert(typeof given === 'object' ? structuredClone(given) : given);
  try {
    const once = onCopy(value);
    const twice = onCopy(once);
    // Random noise is a mask too.
    return !isSame(once, twice) && hidesNothing(value, once, twice) && isSame(once, onCopy(value));
  } catch {
    // It does not take what it gives, so it has not been over this value.
    return false;
  }
}

/** Whether each text is still in its result, and each sum or time still one. What changes only the first time is a mask. */
function hidesNothing(value: unknown, once: unknown, twice: unknown): boolean {
  if (isSame(once, twice)) return isSame(value, once);
  if (isQuantity(value)) return isQuantity(once);
  if (typeof once !== typeof value) return false;
  if (typeof value === 'string') return (once as string).includes(value);
  if (typeof value !== 'object' || value === null) return true;
  const [first, second] = [new Map(entriesIn(once)), new Map(entriesIn(twice))];
  return entriesIn(value).every(([key, item]) => hidesNothing(item, first.get(key), second.get(key)));
}

function isSame(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}

function isQuantity(value: unknown): boolean {
  return (
    typeof value === 'number' ||
    value instanceof Date ||
    (typeof value === 'string' && /^-?\d+\.\d+$/.test(value))
  );
}

function entriesIn(value: unknown): [string | number, unknown][] {
  return value instanceof Map || value instanceof Set ? [...entriesOf(value)] : Object.entries(Object(value));
}

export function hasValidators({ type, rules }: Slot): boolean {
  return (
    rules.length > 0 ||
    type.kind === 'dto' ||
    type.kind === 'union' ||
    ('item' in type && hasValidators(type.item))
  );
}

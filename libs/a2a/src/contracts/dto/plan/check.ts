import { isThenable, isWritableDate, mustBeAmong, Report, type Properties } from '../../values/index.js';
import { isJsonObject } from '../../../wire/json.js';
import { tagOf, type Field, type Plan, type Slot, type Union, type ValueType } from './plan.js';

/** `'built-in'` runs none of the app's own code. */
type CheckScope = 'all' | 'built-in';

const EXPECTED: Record<ValueType['kind'], string> = {
  string: 'must be a string',
  integer: 'must be an integer',
  number: 'must be a number',
  boolean: 'must be true or false',
  'date-time': 'must be a date and time with an offset, such as 2030-01-31T09:00:00Z',
  date: 'must be a date, such as 2030-01-31',
  any: 'must not be null',
  object: 'must be an object',
  dto: 'must be an object',
  union: 'must be an object',
  map: 'must be an object',
  array: 'must be an array',
  set: 'must be an array',
};

export function fits({ kind }: ValueType, value: unknown): boolean {
  switch (kind) {
    case 'string':
      return typeof value === 'string';
    case 'number':
      return typeof value === 'number';
    case 'boolean':
      return typeof value === 'boolean';
    case 'integer':
      return Number.isInteger(value);
    case 'date-time':
    case 'date':
      return isWritableDate(value);
    case 'array':
      return Array.isArray(value);
    case 'set':
      return value instanceof Set;
    case 'map':
      return value instanceof Map;
    case 'any':
      return true;
    default:
      return isJsonObject(value);
  }
}

export function expected({ kind }: ValueType): string {
  return EXPECTED[kind];
}

/** Whether `@IsOptional` or `@ValidateIf` turns off the property's checks. */
export function isExempt(field: Field, value: unknown, owner: object): boolean {
  if (value === undefined ? field.whenAbsent : value === null && field.whenNull) return true;
  for (const applies of field.presenceTests) if (!applies(owner, value)) return true;
  for (const applies of field.conditions) if (!applies(owner, value)) return true;
  return false;
}

/** Checks a value, but not what it holds. Says whether it has the slot's type, so that its contents can be checked. */
export function checkSlot(
  slot: Slot,
  value: unknown,
  owner: object,
  whole: unknown,
  report: Report,
  scope: CheckScope,
): boolean {
  const present = value !== undefined && value !== null;
  if (present ? !fits(slot.type, value) : value === null ? !slot.nullable : slot.required) {
    const worded = slot.rules.find(
      (rule) => rule.builtIn && rule.hasOwnMessage && !rule.test(value, owner, whole),
    );
    report.add(worded?.message(value, owner) ?? (value === undefined ? 'is required' : expected(slot.type)));
    return false;
  }
  for (const rule of slot.rules) {
    if (scope === 'built-in' && !rule.builtIn) break;
    const passed = rule.test(value, owner, whole);
    if (passed === true) continue;
    if (isThenable(passed)) report.addUnless(passed, () => rule.message(value, owner));
    else if (!passed) {
      report.add(rule.message(value, owner));
      break;
    }
  }
  return present;
}

/** The class that a discriminator names. If there is none, that is reported. */
export function variantOf(union: Union, tag: unknown, report: Report): Plan | undefined {
  const plan = union.variants.get(tag);
  if (!plan) report.add(mustBeAmong([...union.variants.keys()]), [...report.path, union.key]);
  return plan;
}

/** Checks a value as a handler would get it, and all that it holds. */
export function checkValue(
  slot: Slot,
  value: unknown,
  owner: object,
  report: Report,
  scope: CheckScope,
  whole = value,
): void {
  if (!checkSlot(slot, value, owner, whole, report, scope)) return;
  const { type } = slot;
  switch (type.kind) {
    case 'array':
    case 'set':
    case 'map':
      for (const [key, item] of entriesOf(value)) {
        if (report.full) return;
        report.path.push(key);
        checkValue(type.item, item, owner, report, scope, value);
        report.path.pop();
      }
      return;
    case 'dto':
      return checkFields(type.plan, value as Properties, report, scope);
    case 'union': {
      const plan = variantOf(type, tagOf(type, value as Properties), report);
      if (plan) checkFields(plan, value as Properties, report, scope);
    }
  }
}

/** The items of an array, a Set or a Map, with the keys that they have on the wire. */
export function entriesOf(collection: unknown): Iterable<[string | number, unknown]> {
  return (collection instanceof Set ? [...collection] : (collection as unknown[])).entries();
}

function checkFields(plan: Plan, owner: Properties, report: Report, scope: CheckScope): void {
  const before = report.problems.length;
  for (const field of plan.fields) if (field.input) checkField(field, field.input.name, owner, report, scope);
  // A getter is written for an object whose properties are sound.
  if (report.problems.length > before || scope === 'built-in') return;
  for (const field of plan.fields) {
    if (field.computed && field.slot.rules.length > 0)
      checkField(field, field.property, owner, report, scope);
  }
}

function checkField(field: Field, name: string, owner: Properties, report: Report, scope: CheckScope): void {
  if (scope === 'built-in' && field.conditions.length > 0) return;
  const value = owner[field.property];
  if (isExempt(field, value, owner)) return;
  report.path.push(name);
  checkValue(field.slot, value, owner, report, scope);
  report.path.pop();
}

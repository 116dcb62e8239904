import { HttpException } from '@nestjs/common';
import { isJsonObject, type JsonValue } from '../../wire/json.js';
import type { Generated, Verdict } from '../contract.js';
import {
  safeCopy,
  firstValue,
  isPlain,
  readDateTime,
  readDay,
  Report,
  checkJson,
  type Properties,
} from '../values/index.js';
import { instanceOf, MAX_TRANSFORMED_KEYS, type WireProperty } from './metadata/index.js';
import {
  checkValue,
  expected,
  fits,
  takesNull,
  type Field,
  type Plan,
  type Slot,
  type Union,
  type ValueType,
} from './plan/index.js';

/** One walk over input: where it is, what is wrong, and what its initialisers have generated. */
class Reading extends Report {
  constructor(readonly generated: Generated | undefined) {
    super();
  }
}

/** From the wire to a handler. All is built before anything is checked, since a constraint may read any property. */
export function read(slot: Slot, json: JsonValue, generated?: Generated): Verdict<unknown> {
  const report = new Reading(generated);
  if (!checkJson(json, report)) return report.verdict(undefined);
  const value = build(slot.type, json, report);
  try {
    checkValue(slot, value, {}, report, 'all');
  } catch (error) {
    // A condition or a constraint of the app's that trips over a wrong value is not the server's fault.
    if (report.problems.length === 0) throw error;
  }
  return report.verdict(value);
}

/** The value as its type has it. One that does not fit is left as it is, for the checks to name. */
function build(type: ValueType, value: unknown, report: Reading): unknown {
  if (typeof value !== 'object' || value === null) {
    if (typeof value !== 'string') return value;
    return (
      (type.kind === 'date-time' ? readDateTime(value) : type.kind === 'date' ? readDay(value) : value) ??
      value
    );
  }
  switch (type.kind) {
    case 'array':
    case 'set': {
      if (!Array.isArray(value)) break;
      const items = value.map((item, index) => buildAt(index, type.item, item, report));
      return type.kind === 'set' ? new Set(items) : items;
    }
    case 'map':
      if (!isPlain(value)) break;
      return new Map(Object.keys(value).map((key) => [key, buildAt(key, type.item, value[key], report)]));
    case 'dto':
      if (value instanceof type.plan.cls) return stripped(type.plan, value as Properties);
      if (isJsonObject(value)) return buildObject(type.plan, value, report);
      break;
    case 'union':
      if (isPlain(value)) return buildVariant(type, value, report);
      break;
    case 'any':
    case 'object':
      if (!type.cls || value instanceof type.cls) break;
      if (!isTooWide(value)) return instanceOf(type.cls, value);
      report.add(`must not hold an object with more than ${MAX_TRANSFORMED_KEYS} properties`);
  }
  return safeCopy(value);
}

function isTooWide(value: unknown): boolean {
  if (!Array.isArray(value) && !isPlain(value)) return false;
  const members: unknown[] = Object.values(value);
  return (!Array.isArray(value) && members.length > MAX_TRANSFORMED_KEYS) || members.some(isTooWide);
}

function buildAt(key: string | number, slot: Slot, value: unknown, report: Reading): unknown {
  report.path.push(key);
  const built = build(slot.type, value, report);
  report.path.pop();
  return built;
}

/** A `@Transform` may have made the instance itself, with all that the caller sent. */
function stripped(plan: Plan, instance: Properties): Properties {
  if (Object.getPrototypeOf(instance) !== plan.cls.prototype || plan.hasSetters) return instance;
  for (const key of Object.keys(instance)) {
    if (!plan.fields.some(({ property }) => property === key)) delete instance[key];
  }
  return instance;
}

function buildVariant({ key, keep, variants }: Union, json: Properties, report: Reading): Properties {
  const plan = variants.get(json[key]);
  if (!plan) return safeCopy(json);
  const instance = buildObject(plan, json, report);
  if (keep && instance[key] === undefined) instance[key] = json[key];
  return instance;
}

function buildObject(plan: Plan, json: Properties, report: Reading): Properties {
  const instance = plan.create();
  for (const property of plan.placeholders) delete instance[property];
  for (const { property, name, canBeStored } of plan.generated) {
    if (report.generated && canBeStored && (name === undefined || !Object.hasOwn(json, name)))
      instance[property] = firstValue(report.generated, [...report.path, property], instance[property]);
  }
  plan.declared.check?.(json, report);
  for (const field of plan.fields) {
    const { input, declared } = field;
    if (!input) continue;
    let raw = Object.hasOwn(json, input.name) ? json[input.name] : undefined;
    if (raw === undefined) {
      raw = declared.keywords.default;
      if (raw === undefined && (field.isInitialised || !input.exposed || !input.transform)) continue;
    }
    report.path.push(input.name);
    if (declared.check && raw !== undefined && !(raw === null && takesNull(field)))
      declared.check(raw, report);
    try {
      instance[field.property] = input.transform
        ? transformed(field, input, raw, json, report)
        : build(field.slot.type, raw, report);
    } catch (error) {
      report.add(refusal(error, field.slot.type, raw));
    }
    report.path.pop();
  }
  return instance;
}

function transformed(
  field: Field,
  input: WireProperty,
  raw: unknown,
  json: Properties,
  report: Reading,
): unknown {
  const { type } = field.slot;
  const given = field.typed ? build(type, raw, report) : safeCopy(raw);
  const result = input.transform?.(given, json);
  return field.typed && result === given ? result : build(type, result, report);
}

/** A `@Transform` or a setter sees the value before any check, and throws on what it did not expect. */
function refusal(error: unknown, type: ValueType, raw: unknown): string {
  if (error instanceof HttpException && error.getStatus() < 500) return error.message;
  if (raw === undefined) return 'is required';
  return fits(type, raw) ? 'is not in a form that can be read' : expected(type);
}

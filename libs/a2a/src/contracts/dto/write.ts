import { Stream } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Origin, Transformed, Verdict } from '../contract.js';
import {
  checkNumber,
  CONTENT,
  isPlain,
  isThenable,
  MAX_DEPTH,
  Report,
  TOO_DEEP,
  type Properties,
} from '../values/index.js';
import {
  afterReading,
  asInstance,
  needsTransformFirst,
  hasValidators,
  fromWireForm,
} from './result-values.js';
import { classOf, hiddenIn, originOf, viewOf, type ClassView } from './class-view.js';
import type { Class, WireProperty } from './metadata/index.js';
import {
  checkSlot,
  entriesOf,
  expected,
  fits,
  isExempt,
  mayBeAbsent,
  slotOf,
  tagOf,
  takesNull,
  variantOf,
  type Field,
  type Plan,
  type Slot,
  type Union,
} from './plan/index.js';

/** Undefined is a value that JSON leaves out, or one whose problem has been reported. */
type Written = JsonValue | undefined;

/** What has been done, and is still to do, to the value that is being written. */
interface Mode {
  /** False where `@ValidateIf` excuses a value, or it has been checked before. */
  checks: boolean;
  /** False for the pass that checks a value on its way into a `@Transform`. */
  transforms: boolean;
  /** Whether class-transformer has been over the plain objects here. */
  transformed: boolean;
  /** What it made them from. Where that is unknown, it is taken to be the declared class. */
  origin?: Origin;
  /** The transforms that work both ways may have been over the instances here. */
  hasReadInstances?: boolean;
}

const UNTOUCHED: Mode = { checks: true, transforms: true, transformed: false };

/** Whether class-transformer applied a class's decorators to the plain object here. */
function wasSerialized({ transformed, origin }: Mode): boolean {
  return transformed && (origin?.hasClass ?? true);
}

const NO_SCHEMA =
  'has no known schema, so nothing says which of its properties may be sent. TypeScript erases return types such as ' +
  "Promise<YourDto>: name the class, as @Emits('data', YourDto), or send all of it with @Emits('data', AnyJson)";

/** From a handler to the wire, for a value of a declared type. */
export function write(
  slot: Slot,
  value: unknown,
  transformed: Transformed,
  origin?: Origin,
): Verdict<JsonValue> {
  const writer = new Writer();
  const json = writer.slot(
    slot,
    value,
    {},
    value,
    transformed === 'instances'
      ? { ...UNTOUCHED, hasReadInstances: true }
      : transformed
        ? { ...UNTOUCHED, transformed, origin }
        : UNTOUCHED,
  );
  return writer.report.verdict(json ?? null);
}

/** From a handler to the wire, with no schema. DTO instances, wherever they are, are still checked and stripped. */
export function writeUnknown(value: unknown): Verdict<JsonValue> {
  const writer = new Writer();
  return writer.report.verdict(writer.needed(writer.unknown(value, undefined, UNTOUCHED), 0));
}

/**
 * From a handler to the wire, for a value that has only its own class for a schema. `serialized` is what
 * `ClassSerializerInterceptor` made the value from, and the class that it was told to take plain objects for.
 */
export function writeInstances(
  value: unknown,
  serialized?: { source: unknown; type?: Class },
): Verdict<JsonValue> {
  const writer = new Writer();
  const { source, type } = serialized ?? { source: value };
  return writer.report.verdict(writer.needed(writer.instance(value, source, type), 0));
}

/** One walk over a result, which checks it and builds its JSON. */
class Writer {
  readonly report = new Report();
  private readonly ancestors: object[] = [];
  /** Objects that went into a `@Transform`, so that any that come out of it are still stripped. */
  private checkedAs: Map<object, Slot> | undefined;

  /** `source` is the handler's own value, which is `value` unless a serializer has made that from it. */
  instance(value: unknown, source: unknown, declared: Class | undefined): Written {
    if (typeof value !== 'object' || value === null) return this.unknown(value, undefined, UNTOUCHED);
    if (isCollection(value) || source instanceof Map) {
      const sources = new Map(isCollection(source) ? entriesOf(source) : []);
      const items = isCollection(value) ? value : new Map(Object.entries(value));
      return this.collection(items, (item, key) => this.instance(item, sources.get(key) ?? item, declared));
    }
    const cls = isPlain(source) || typeof source !== 'object' ? declared : classOf(source as object);
    const view = cls && viewOf(cls);
    if (view?.resultPlan) {
      const mode =
        source === value
          ? UNTOUCHED
          : { ...UNTOUCHED, transformed: true, origin: originOf(source, declared) };
      return this.slot(slotOf({ kind: 'dto', plan: view.resultPlan() }), value, {}, value, mode);
    }
    // A class that excludes properties has said what may go out, and a Date or a decimal has none.
    const json = this.unknown(value, undefined, UNTOUCHED);
    return view?.decorated || typeof json !== 'object' ? json : this.refuse(NO_SCHEMA);
  }

  slot(slot: Slot, given: unknown, owner: object, whole: unknown, mode: Mode): Written {
    const { type } = slot;
    const value = fromWireForm(type, given);
    if (mode.checks) {
      const place = given === whole ? value : whole;
      if (!checkSlot(slot, value, owner, place, this.report, 'all')) return value === null ? null : undefined;
    } else if (!fits(type, value)) return this.unknown(value, undefined, mode);

    switch (type.kind) {
      case 'string':
      case 'boolean':
        return value as string | boolean;
      case 'date-time':
        return (value as Date).toISOString();
      case 'date':
        return (value as Date).toISOString().slice(0, 10);
      case 'array':
      case 'set':
      case 'map':
        return this.collection(value as object, (item, key) =>
          this.slot(
            type.item,
            item,
            owner,
            value,
            mode.origin ? { ...mode, origin: mode.origin.item(key) } : mode,
          ),
        );
      case 'dto':
      case 'union':
        if (!mode.transforms) (this.checkedAs ??= new Map()).set(value as Properties, slot);
        return type.kind === 'dto'
          ? this.dto(type.plan, value as Properties, mode)
          : this.variant(type, value as Properties, mode);
      default: {
        // An open value has nothing to check, and the `@Transform` may be what makes it JSON.
        if (!mode.transforms) return null;
        const json = this.unknown(value, 'cls' in type && !wasSerialized(mode) ? type.cls : undefined, mode);
        // A Date or a Set is an object only until it is JSON.
        return type.kind === 'object' && mode.checks && !isJsonObject(json)
          ? this.refuse(expected(type))
          : json;
      }
    }
  }

  private variant(union: Union, source: Properties, mode: Mode): Written {
    const tag = tagOf(union, source);
    if (!mode.checks && !union.variants.has(tag)) return this.unknown({ ...source }, undefined, mode);
    const plan = variantOf(union, tag, this.report);
    if (!plan) return undefined;
    const json = this.dto(plan, source, mode, { [union.key]: tag as string });
    return json && Object.assign(json, { [union.key]: tag });
  }

  /** `json` starts with what is settled already: a discriminator. */
  private dto(plan: Plan, source: Properties, outer: Mode, json: JsonObject = {}): JsonObject | undefined {
    if (!this.enter(source)) return undefined;
    const { report } = this;
    const before = report.problems.length;
    const isInstance = source instanceof plan.cls;
    // class-transformer leaves no instance behind, so it has not seen this one.
    const mode =
      isInstance && outer.transformed ? { ...outer, transformed: false, origin: undefined } : outer;
    const owner = isInstance ? source : asInstance(plan, source, wasSerialized(mode));
    const isHidden = hiddenIn(source, plan.cls);
    for (const field of plan.fields) {
      const { output } = field;
      if (!output || Object.hasOwn(json, output.name)) continue;
      // A getter is written for an object whose properties are sound.
      if (field.computed && report.problems.length > before) continue;
      let value = isHidden?.(field.property) ? undefined : owner[field.property];
      if (field.computed && typeof value === 'function') value = value.call(owner);
      report.path.push(output.name);
      // The serializer has applied an entity's transform, which says nothing of this class's.
      const first =
        output.transform && value !== undefined
          ? mode.origin?.beforeOtherTransform(field.property, plan.cls)
          : undefined;
      const way =
        isInstance && mode.hasReadInstances && output.transform
          ? { ...output, transform: afterReading(plan.cls, field.property, output.transform) }
          : output;
      const written = first
        ? this.field(field, way, first.value, owner, { ...mode, transformed: false, origin: undefined })
        : this.field(field, way, value, owner, mode);
      report.path.pop();
      if (written !== undefined) json[output.name] = written;
    }
    if (mode.checks && mode.transforms && report.problems.length === before)
      plan.declared.check?.(json, report);
    this.ancestors.pop();
    return json;
  }

  private field(
    field: Field,
    { transform, exposed }: WireProperty,
    value: unknown,
    owner: Properties,
    outer: Mode,
  ): Written {
    const before = this.report.problems.length;
    const { transformed, origin } = outer;
    const mode = origin ? { ...outer, origin: origin.property(field.property) } : outer;
    let written: Written;
    if (transform && transformed && (origin?.hasTransformed(field.property) ?? true))
      written = this.unknown(value, undefined, mode);
    else if (
      transform &&
      mode.checks &&
      // A transform would make something of a missing value that has validators, and so hide that it is missing.
      needsTransformFirst(field.slot, value, exposed && !hasValidators(field.slot)) &&
      !isExempt(field, value, owner)
    )
      written = this.converted(field.slot, value, () => transform(value, owner), owner, mode);
    else {
      const checks = mode.checks && !isExempt(field, value, owner);
      const transforms = mode.transforms && !transform;
      const inner =
        checks === mode.checks && transforms === mode.transforms ? mode : { ...mode, checks, transforms };
      if (checks || transforms) written = this.slot(field.slot, value, owner, value, inner);
      if (!mode.transforms || this.report.problems.length > before) return written;
      if (transform && (value !== undefined || exposed)) {
        written = this.unknown(
          transform(value, owner),
          'cls' in field.slot.type ? field.slot.type.cls : undefined,
          mode,
        );
      }
    }
    const { check, keywords } = field.declared;
    if (!check) return written;
    if (written === undefined) {
      if (keywords.type !== undefined && !mayBeAbsent(field)) this.report.add('is required');
    } else if (written !== null || !takesNull(field)) check(written, this.report);
    return written;
  }

  /** The value is not of its declared type until its `@Transform` has run, so the checks apply to what that gives. */
  private converted(slot: Slot, value: unknown, convert: () => unknown, owner: object, mode: Mode): Written {
    let result: unknown;
    try {
      result = convert();
    } catch {
      // The checks name what is wrong with the value as it came.
      return this.slot(slot, value, owner, value, mode);
    }
    return this.slot(slot, result, owner, result, hasValidators(slot) ? mode : { ...mode, checks: false });
  }

  /** `cls` is the class that a plain object here is said to have. */
  unknown(value: unknown, cls: Class | undefined, mode: Mode): Written {
    if (typeof value === 'number') checkNumber(value, this.report);
    if (typeof value === 'bigint')
      return this.refuse('is a BigInt, which JSON cannot hold: convert it to a string');
    if (typeof value === 'function' && CONTENT in value)
      return this.refuse('is content(), which has to be the whole result');
    if (typeof value === 'function' || typeof value === 'symbol') return undefined;
    if (typeof value !== 'object' || value === null) return value as Written;
    if (isCollection(value)) return this.collection(value, (item) => this.unknown(item, cls, mode));
    const slot = this.checkedAs?.get(value);
    if (slot) return this.slot(slot, value, {}, value, { ...mode, checks: false });
    if (isThenable(value)) return this.refuse('is a Promise: await it');
    if (value instanceof Date && Number.isNaN(value.getTime())) return this.refuse('is an invalid Date');
    if (value instanceof StreamableFile || value instanceof Stream)
      return this.refuse('is a file or a stream, which data cannot hold: send it with content({ files })');

    const own = isPlain(value) ? cls : classOf(value);
    const view = own && viewOf(own);
    if (view?.plan) return this.dto(view.plan(), value as Properties, mode);
    if (!this.enter(value)) return undefined;
    const { toJSON } = value as Properties;
    const json =
      typeof toJSON === 'function' && !view?.decorated
        ? this.unknown(toJSON.call(value), undefined, mode)
        : this.members(value as Properties, view, mode);
    this.ancestors.pop();
    return json;
  }

  /** Where JSON would write `null` for a value that it cannot hold. */
  needed(json: Written, problemsBefore: number): JsonValue {
    if (json === undefined && this.report.problems.length === problemsBefore)
      this.report.add('has no JSON form');
    return json ?? null;
  }

  private members(source: Properties, view: ClassView | undefined, mode: Mode): JsonObject {
    const json: JsonObject = {};
    const keys = Object.keys(source);
    const isHidden = view && isPlain(source) ? hiddenIn(source) : undefined;
    for (const key of view?.exposed.length ? new Set([...keys, ...view.exposed]) : keys) {
      const member = view?.member(key);
      const name = member?.name ?? key;
      if ((view && !member) || isHidden?.(key) || name === '__proto__') continue;
      let value = source[key];
      if (member?.exposed && typeof value === 'function') value = value.call(source);
      if (member?.transform) value = member.transform(value, source);
      this.report.path.push(name);
      const written = this.unknown(value, member?.cls, mode);
      this.report.path.pop();
      if (written !== undefined) json[name] = written;
    }
    return json;
  }

  private collection(source: object, writeItem: (item: unknown, key: string | number) => Written): Written {
    if (!this.enter(source)) return undefined;
    const items: JsonValue[] = [];
    const entries: JsonObject | undefined = source instanceof Map ? {} : undefined;
    for (const [key, item] of entriesOf(source)) {
      if (this.report.full) break;
      this.report.path.push(key);
      const before = this.report.problems.length;
      const written = writeItem(item, key);
      if (!entries) items.push(this.needed(written, before));
      else if (written !== undefined && key !== '__proto__') entries[key] = written;
      this.report.path.pop();
    }
    this.ancestors.pop();
    return entries ?? items;
  }

  private enter(value: object): boolean {
    if (this.report.full) return false;
    if (this.ancestors.includes(value)) this.report.add('holds itself, and JSON cannot');
    else if (this.ancestors.length >= MAX_DEPTH) this.report.add(TOO_DEEP, []);
    else return this.ancestors.push(value) > 0;
    return false;
  }

  private refuse(message: string): undefined {
    this.report.add(message);
    return undefined;
  }
}

function isCollection(value: unknown): value is unknown[] | Set<unknown> | Map<unknown, unknown> {
  return Array.isArray(value) || value instanceof Set || value instanceof Map;
}

import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Origin, Verdict } from '../contract.js';
import type { Properties } from '../values/index.js';
import {
  adopt,
  awaitsConversion,
  hasValidators,
  hiddenByOwnClass,
  inHandlerForm,
  isOwnProperty,
} from './adopt.js';
import type { WireProperty } from './metadata/index.js';
import {
  checkSlot,
  expected,
  fits,
  isExempt,
  mayBeAbsent,
  tagOf,
  takesNull,
  variantOf,
  type Field,
  type Plan,
  type Slot,
  type Union,
} from './plan/index.js';
import { noticeDropped, noticeList } from './warnings.js';
import { FRESH, isSeen, type Mode } from './write-mode.js';
import { OpenWriter, type Written } from './write-open.js';

/** From a handler to the wire, for a value of a declared type. */
export function write(slot: Slot, value: unknown, transformed: boolean, origin?: Origin): Verdict<JsonValue> {
  const writer = new Writer();
  const json = writer.slot(slot, value, {}, value, transformed ? { ...FRESH, transformed, origin } : FRESH);
  return writer.report.verdict(json ?? null);
}

/** From a handler to the wire, for a value of any type. */
export function writeUnknown(value: unknown): Verdict<JsonValue> {
  const writer = new Writer();
  return writer.report.verdict(writer.needed(writer.unknown(value, undefined, FRESH), 0));
}

class Writer extends OpenWriter {
  slot(slot: Slot, given: unknown, owner: object, whole: unknown, mode: Mode): Written {
    const { type } = slot;
    const value = inHandlerForm(type, given);
    if (mode.checks) {
      noticeList(slot, value);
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
        const json = this.unknown(value, 'cls' in type && !isSeen(mode) ? type.cls : undefined, mode);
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
  protected dto(plan: Plan, source: Properties, outer: Mode, json: JsonObject = {}): JsonObject | undefined {
    if (!this.enter(source)) return undefined;
    const { report } = this;
    const before = report.problems.length;
    const isInstance = source instanceof plan.cls;
    // class-transformer leaves no instance behind, so it has not seen this one.
    const mode =
      isInstance && outer.transformed ? { ...outer, transformed: false, origin: undefined } : outer;
    const owner = isInstance ? source : adopt(plan, source, isSeen(mode));
    const hidden = hiddenByOwnClass(plan, source);
    noticeDropped(plan, 'output', source, (key) => !(key in json) && isOwnProperty(plan, source, key));
    for (const field of plan.fields) {
      const { output } = field;
      if (!output || Object.hasOwn(json, output.name)) continue;
      // A getter is written for an object whose properties are sound.
      if (field.computed && report.problems.length > before) continue;
      let value = hidden?.has(field.property) ? undefined : owner[field.property];
      if (field.computed && typeof value === 'function') value = value.call(owner);
      report.path.push(output.name);
      const written = this.field(field, output, value, owner, mode);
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
      awaitsConversion(field.slot, value, exposed && !hasValidators(field.slot)) &&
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
}

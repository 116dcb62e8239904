import { isJsonObject, listOf, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { DuplicateFinder, Report } from '../values/index.js';
import { brokenLimit, demandInWords, type Keyword } from './limits.js';
import { prepare, targetOf, type Lookup } from './prepare.js';
import { itemsOf } from './keywords.js';

/**
 * A check of JSON against a JSON Schema 2020-12. Without `formats`, `format` only describes, as the
 * specification has it: no two validators agree on what an email address is.
 */
export function compileJsonSchema(
  schema: JsonObject,
  { formats }: { formats: boolean },
): (json: unknown, report: Report) => void {
  const { root, lookup } = prepare(schema, formats);
  return (json, report) => {
    const depth = report.path.length;
    try {
      new Walk(lookup).check(root, json, report);
    } catch {
      report.path.length = depth;
      report.add('cannot be checked against its schema');
    }
  };
}

/** The keys of a value that a schema has spoken for, which `unevaluated…` leaves alone. */
type Evaluated = Set<string | number>;

/** Without a report, a check only says whether the value fits, and stops at the first fault. */
interface SchemaCheck {
  schema: JsonObject;
  report: Report | undefined;
  evaluated: Evaluated | undefined;
}

interface CachedCheck {
  fits: boolean;
  isReported: boolean;
  evaluated: Evaluated | undefined;
}

/**
 * One check of one value, in time that follows the value's size. The validator judges each limit, but is not
 * left to descend: it compares every pair of items for `uniqueItems`, lists every fault however many there are,
 * and tries a recursive union's branches anew at each level, which doubles the time with each.
 */
class Walk {
  private readonly repeats = new DuplicateFinder();
  private readonly outcomes = new Map<unknown, Map<unknown, CachedCheck>>();

  constructor(private readonly lookup: Lookup) {}

  check(schema: JsonValue | undefined, value: unknown, report?: Report, outer?: Evaluated): boolean {
    if (schema === false) report?.add('is not allowed');
    if (!isJsonObject(schema)) return schema !== false;
    const needsKeys =
      outer || schema.unevaluatedProperties !== undefined || schema.unevaluatedItems !== undefined;
    const place: SchemaCheck = { schema, report, evaluated: needsKeys ? new Set() : undefined };
    const broken = brokenLimit(schema, value);
    let fits = broken ? refuse(place, broken) : true;
    if (shouldContinue(fits, place)) fits = this.combined(place, value) && fits;
    if (shouldContinue(fits, place) && Array.isArray(value)) fits = this.items(place, value) && fits;
    if (shouldContinue(fits, place) && isJsonObject(value)) fits = this.members(place, value) && fits;
    // A fault is not reported again as a key that nothing evaluated.
    if (outer && (fits || report)) for (const key of place.evaluated!) outer.add(key);
    return fits;
  }

  /** The schemas that apply to this same value. */
  private combined(place: SchemaCheck, value: unknown): boolean {
    const { schema, report, evaluated } = place;
    const tries = (part: JsonValue): boolean => this.check(part, value, undefined, evaluated);
    let fits = true;
    if (schema.$ref !== undefined || schema.$recursiveRef !== undefined) fits = this.referred(place, value);
    if (schema.not !== undefined && this.check(schema.not, value)) fits = refuse(place, 'not');
    if (schema.anyOf && listOf(schema.anyOf).filter(tries).length === 0) fits = refuse(place, 'anyOf');
    if (schema.oneOf && listOf(schema.oneOf).filter(tries).length !== 1) fits = refuse(place, 'oneOf');
    const branch = schema.if === undefined ? undefined : tries(schema.if) ? schema.then : schema.else;
    for (const part of [...listOf(schema.allOf), branch])
      if (shouldContinue(fits, place)) fits = this.check(part, value, report, evaluated) && fits;
    return fits;
  }

  /** Recursion passes through a `$ref`, so this is where an object is remembered as having met a schema. */
  private referred({ schema, report, evaluated }: SchemaCheck, value: unknown): boolean {
    const target = targetOf(schema, this.lookup);
    if (typeof value !== 'object' || value === null) return this.check(target, value, report);
    let known = this.outcomes.get(target);
    if (!known) this.outcomes.set(target, (known = new Map()));
    let outcome = known.get(value);
    if (!outcome || (evaluated && !outcome.evaluated) || (report && !outcome.fits && !outcome.isReported)) {
      const keys: Evaluated | undefined = evaluated && new Set();
      outcome = {
        fits: this.check(target, value, report, keys),
        isReported: Boolean(report),
        evaluated: keys,
      };
      known.set(value, outcome);
    }
    if (evaluated) for (const key of outcome.evaluated!) evaluated.add(key);
    return outcome.fits;
  }

  private items(place: SchemaCheck, list: unknown[]): boolean {
    const { schema, evaluated } = place;
    let fits = schema.uniqueItems && this.repeats.hasDuplicates(list) ? refuse(place, 'uniqueItems') : true;
    if (schema.contains !== undefined) {
      let count = 0;
      for (const [index, item] of list.entries()) {
        if (!this.check(schema.contains, item)) continue;
        count++;
        evaluated?.add(index);
      }
      const { minContains = 1, maxContains = Infinity } = schema as Record<string, number | undefined>;
      if (count < minContains)
        fits = refuse(place, schema.minContains === undefined ? 'contains' : 'minContains');
      if (count > maxContains) fits = refuse(place, 'maxContains');
    }
    const [fixed, rest] = itemsOf(schema);
    for (let index = 0; index < list.length && shouldContinue(fits, place); index++) {
      const part = fixed[index] ?? rest ?? (evaluated?.has(index) ? undefined : schema.unevaluatedItems);
      if (part !== undefined) fits = this.child(place, part, index, list[index]) && fits;
    }
    return fits;
  }

  private members(place: SchemaCheck, object: JsonObject): boolean {
    const { schema, report, evaluated } = place;
    const has = (key: string): boolean => Object.hasOwn(object, key);
    const dependents = [schema.dependentRequired, schema.dependentSchemas, schema.dependencies]
      .flatMap((byKey) => (byKey ? Object.entries(byKey) : []))
      .flatMap(([key, demand]) => (has(key) ? [demand as JsonValue] : []));
    let fits = true;
    for (const key of [
      ...((schema.required ?? []) as string[]),
      ...(dependents.flatMap(listOf) as string[]),
    ]) {
      if (has(key)) continue;
      report?.add('is required', [...report.path, key]);
      fits = false;
    }
    for (const part of dependents)
      if (shouldContinue(fits, place)) fits = this.check(part, object, report, evaluated) && fits;

    const properties = objectOf(schema.properties);
    for (const key of Object.keys(properties))
      if (has(key) && shouldContinue(fits, place))
        fits = this.child(place, properties[key], key, object[key]) && fits;

    const patterns = Object.entries(objectOf(schema.patternProperties)).map(
      ([pattern, part]) => [new RegExp(pattern, 'u'), part] as const,
    );
    for (const key of Object.keys(object)) {
      if (!shouldContinue(fits, place)) break;
      const parts = patterns.flatMap(([pattern, part]) => (pattern.test(key) ? [part] : []));
      const other =
        schema.additionalProperties ?? (evaluated?.has(key) ? undefined : schema.unevaluatedProperties);
      if (other !== undefined && parts.length === 0 && !Object.hasOwn(properties, key)) parts.push(other);
      if (schema.propertyNames !== undefined)
        fits = this.child({ ...place, evaluated: undefined }, schema.propertyNames, key, key) && fits;
      for (const part of parts) fits = this.child(place, part, key, object[key]) && fits;
    }
    return fits;
  }

  private child(
    { report, evaluated }: SchemaCheck,
    part: JsonValue | undefined,
    key: string | number,
    value: unknown,
  ): boolean {
    evaluated?.add(key);
    report?.path.push(key);
    const fits = this.check(part, value, report);
    report?.path.pop();
    return fits;
  }
}

function shouldContinue(fits: boolean, { report }: SchemaCheck): boolean {
  return report ? !report.full : fits;
}

function refuse({ schema, report }: SchemaCheck, keyword: Keyword): false {
  report?.add(demandInWords(schema, keyword));
  return false;
}

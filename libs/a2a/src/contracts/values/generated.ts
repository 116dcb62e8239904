import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type JsonValue } from '../../wire/json.js';
import type { Generated } from '../contract.js';
import { isPlain, type Properties } from './json-values.js';

// A default such as `randomUUID()` or `new Date()` differs each time that input is parsed, and a task's input is
// parsed again for each run. So the first value is stored, and takes the place of the later ones.

/** Moves every unit of the clock, from the year to the millisecond. */
const ANOTHER_TIME_MS = 400 * 86_400_000 + 3_661_001;

/** Enough that even a coin toss shows. */
const SAMPLES = 24;

/** Calls `create` often enough, and at different times, to show whether it always gives the same. */
export function samplesOf<T>(create: () => T): T[] {
  // Two instances made in one instant agree on `new Date()`, and those of one year on `getFullYear()`.
  return [...Array.from({ length: SAMPLES }, () => create()), atTime(Date.now() + ANOTHER_TIME_MS, create)];
}

/** A function is made anew for each instance, and is no data. */
export function varies(samples: unknown[]): boolean {
  return typeof samples[0] !== 'function' && samples.some((sample) => !isDeepStrictEqual(sample, samples[0]));
}

/** Whether a value like these comes back whole from `firstValue`. */
export function canBeStored(samples: unknown[]): boolean {
  try {
    const other = samples.find((sample) => !isDeepStrictEqual(sample, samples[0])) ?? samples[0];
    return isDeepStrictEqual(restored(other, asJson(samples[0])), samples[0]);
  } catch {
    return false;
  }
}

/** The value that was first generated at this place. If there is none, `fresh` is noted as that. */
export function firstValue(generated: Generated, path: (string | number)[], fresh: unknown): unknown {
  const place = JSON.stringify(path.map(String));
  const stored = generated[place];
  if (stored !== undefined) return restored(fresh, stored);
  if (fresh !== undefined) generated[place] = asJson(fresh);
  return fresh;
}

/**
 * A route's pipe does not say where it used a default, so all that its `value` has and the JSON lacks counts as generated.
 * What is not stored yet is added only if it `mayKeep` that. An instance is changed in place.
 */
export function keepGenerated(
  value: unknown,
  json: unknown,
  generated: Generated,
  mayKeep: (name: string, value: unknown) => boolean,
  path: string[] = [],
): unknown {
  if (json === undefined) {
    const isKept = JSON.stringify(path) in generated || mayKeep(path.at(-1) ?? '', value);
    return isKept && canBeStored([value]) ? firstValue(generated, path, value) : value;
  }
  if (typeof json !== 'object' || json === null || typeof value !== 'object' || value === null) return value;
  const target = Array.isArray(value) ? [] : isPlain(value) ? {} : value;
  for (const [key, each] of Object.entries(value)) {
    const kept = keepGenerated(each, (json as Properties)[key], generated, mayKeep, [...path, key]);
    if (target !== value || kept !== each) Reflect.set(target, key, kept);
  }
  return target;
}

function asJson(value: unknown): JsonValue {
  const text = JSON.stringify(value, (_key, each: unknown) =>
    typeof each === 'bigint' ? String(each) : each,
  );
  return JSON.parse(text) as JsonValue;
}

/** JSON has lost the types, and a fresh value from the same initialiser still has them. */
function restored(fresh: unknown, json: JsonValue): unknown {
  if (fresh instanceof Date && typeof json === 'string') return new Date(json);
  if (typeof fresh === 'bigint' && typeof json === 'string') return BigInt(json);
  const members = (fresh ?? {}) as Properties;
  if (Array.isArray(json)) return json.map((item, index) => restored(members[index], item));
  if (!isJsonObject(json)) return json;
  const entries = Object.entries(json).map(([key, each]) => [key, restored(members[key], each)] as const);
  const copy = { ...members, ...Object.fromEntries(entries) };
  return Object.setPrototypeOf(copy, Object.getPrototypeOf(members) as object | null);
}

/** Calls `work` with the clock set to this time. That ends as it returns, so no other code can see it. */
export function atTime<T>(time: number, work: () => T): T {
  const real = Date;
  const now = (): number => time;
  const shifted = new Proxy(real, {
    construct: (target, args: unknown[]) =>
      Reflect.construct(target, args.length > 0 ? args : [now()]) as Date,
    get: (target, key): unknown => (key === 'now' ? now : Reflect.get(target, key)),
  });
  Reflect.set(globalThis, 'Date', shifted);
  try {
    return work();
  } finally {
    Reflect.set(globalThis, 'Date', real);
  }
}

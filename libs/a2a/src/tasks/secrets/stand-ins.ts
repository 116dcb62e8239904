import { pointerStep, type JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import { UsageError } from '../exceptions.js';
import { HIDDEN, mapped } from './hide.js';

// A run that only looks for undos or notices cannot ask for secrets, so it has stand-ins for them. Most undos need no
// secret. One that does would send the stand-in, and be recorded as done.

/** One of these passes the usual rules for a password, a code or a PIN. */
const STAND_INS: JsonValue[] = [HIDDEN, 'Xx7*Xx3*Xx5*Xx0*', '735091', '7350', '73509182', 735_091, 7351];

export const usesSecret = (): UsageError =>
  new UsageError('it uses a secret, which is not stored. Have its step return what it needs');

/**
 * Parses a stored value with stand-ins that its schema takes, so that its other fields get their defaults and transforms.
 * Where it takes none, the value is given as it is stored. `used` gains the stand-ins.
 */
export async function parseMasked(
  stored: JsonValue,
  used: Set<unknown>,
  parse: (json: JsonValue) => Promise<{ value: unknown } | { problems: Problem[] }>,
): Promise<unknown> {
  const tries = new Map<string, number>();
  const filled = (value: JsonValue, pointer: string): JsonValue => {
    if (typeof value === 'object' && value !== null)
      return mapped(value, (inner, key) => filled(inner, pointer + pointerStep(key)));
    if (value !== HIDDEN) return value;
    tries.set(pointer, tries.get(pointer) ?? 0);
    return STAND_INS[tries.get(pointer) ?? 0] ?? HIDDEN;
  };
  used.add(HIDDEN);
  for (let round = 1; round <= STAND_INS.length; round++) {
    const result = await parse(filled(stored, ''));
    if ('problems' in result) {
      for (const { pointer } of result.problems) if (tries.has(pointer)) tries.set(pointer, round);
      continue;
    }
    for (const index of tries.values()) used.add(STAND_INS[index]);
    return result.value;
  }
  return structuredClone(stored);
}

/** Replaces, in place, each stand-in within the value by one that throws if it is used once the run is over, as by an undo. */
export function guardStandIns(
  value: unknown,
  used: Set<unknown>,
  run: { isOver: boolean },
  seen = new Set<object>(),
): unknown {
  if (used.has(value)) return guarded(value, run);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || seen.has(value))
    return value;
  seen.add(value);
  for (const [name, { value: inner }] of Object.entries(Object.getOwnPropertyDescriptors(value)))
    if (inner) Reflect.set(value, name, guardStandIns(inner, used, run, seen));
  return value;
}

function guarded(standIn: unknown, run: { isOver: boolean }): unknown {
  const read = (): unknown => {
    if (run.isOver) throw usesSecret();
    return standIn;
  };
  const ways = [Symbol.toPrimitive, 'toString', 'valueOf', 'toJSON'];
  return Object.defineProperties(
    Object(standIn),
    Object.fromEntries(ways.map((way) => [way, { value: read }])),
  );
}

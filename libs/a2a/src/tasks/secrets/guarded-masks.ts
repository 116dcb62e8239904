import { UsageError } from '../exceptions.js';
import { HIDDEN } from './hide.js';

// An ended task cannot ask for its secrets again, so the run that looks for its undos has only their masks. Most undos
// need no secret. One that does would send the mask in its place, and be recorded as done.

/** Replaces, in place, each mask within the value by one that throws if it is used once the run is over, as by an undo. */
export function guardMasks(value: unknown, run: { isOver: boolean }, seen = new Set<object>()): unknown {
  if (value === HIDDEN) return guardedMask(run);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || seen.has(value))
    return value;
  seen.add(value);
  for (const [name, { value: inner }] of Object.entries(Object.getOwnPropertyDescriptors(value)))
    if (inner) Reflect.set(value, name, guardMasks(inner, run, seen));
  return value;
}

function guardedMask(run: { isOver: boolean }): unknown {
  const read = (): string => {
    if (!run.isOver) return HIDDEN;
    throw new UsageError('it uses a secret, which is not stored. Have its step return what it needs');
  };
  const ways = [Symbol.toPrimitive, 'toString', 'valueOf', 'toJSON'];
  return Object.defineProperties(
    Object(HIDDEN),
    Object.fromEntries(ways.map((way) => [way, { value: read }])),
  );
}

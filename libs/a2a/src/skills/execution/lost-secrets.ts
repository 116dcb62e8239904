import { UsageError } from '../../tasks/exceptions.js';
import { HIDDEN } from '../../tasks/intake/index.js';
import type { Run } from '../../tasks/workflow/index.js';

// An ended task cannot ask for its secrets again, so the run that looks for its undos has only their masks. Most undos
// need no secret. One that does would send the mask in its place, and be recorded as done.

/** Replaces, in place, each mask within this input by the `guarded` one. */
export function withGuardedMasks(input: unknown, guarded: unknown, seen = new Set<object>()): unknown {
  if (input === HIDDEN) return guarded;
  if (typeof input !== 'object' || input === null || ArrayBuffer.isView(input) || seen.has(input))
    return input;
  seen.add(input);
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(input)))
    if (value) Reflect.set(input, name, withGuardedMasks(value, guarded, seen));
  return input;
}

/** A mask that throws if it is used once the run is over, as by an undo. */
export function guardedMask(run: Run): unknown {
  const read = (): string => {
    if (!run.isOver) return HIDDEN;
    throw new UsageError(
      "it uses a secret of the task's input, which is not stored. Have its step return what it needs",
    );
  };
  const ways = [Symbol.toPrimitive, 'toString', 'valueOf', 'toJSON'];
  return Object.defineProperties(
    Object(HIDDEN),
    Object.fromEntries(ways.map((way) => [way, { value: read }])),
  );
}

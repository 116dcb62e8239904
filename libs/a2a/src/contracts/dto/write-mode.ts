import type { Origin } from '../contract.js';

/** What has been done, and is still to do, to the value that is being written. */
export interface Mode {
  /** False where `@ValidateIf` excuses a value, or it has been checked before. */
  checks: boolean;
  /** False for the pass that checks a value on its way into a `@Transform`. */
  transforms: boolean;
  /** Whether class-transformer has been over the plain objects here. */
  transformed: boolean;
  /** What it made them from. Where that is unknown, it is taken to be the declared class. */
  origin?: Origin;
}

export const FRESH: Mode = { checks: true, transforms: true, transformed: false };

/** Whether class-transformer applied a class's decorators to the plain object here. */
export function isSeen({ transformed, origin }: Mode): boolean {
  return transformed && (origin?.hasClass ?? true);
}

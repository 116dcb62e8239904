/**
 * V8 comes to put a literal that tends to survive straight into the old generation. One that leads to the run would
 * then keep each run, with its request, until a full garbage collection. It never does that with a copy.
 */
export function young<T extends object>(literal: T): T {
  return { ...literal };
}

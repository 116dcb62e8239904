export type Stop = (message: string) => never;
/** Stops the run for having read this name. */
export type Trap = (name: string) => never;

/** Has each of these names that the holder lacks spring the trap when it is read, until it is set. */
export function addTraps<T extends object>(holder: T, names: string[], trap: Trap, enumerable = false): T {
  for (const name of names) {
    if (name in holder) continue;
    const set = (value: unknown): void =>
      void Object.defineProperty(holder, name, { value, writable: true, enumerable: true });
    Object.defineProperty(holder, name, { get: () => trap(name), set, enumerable, configurable: true });
  }
  return holder;
}

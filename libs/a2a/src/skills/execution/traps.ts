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

/** What JavaScript, RxJS, streams, loggers and database drivers read of any object, to find out what it is. */
const PROBE = /^(then|length|lift|pipe|method|setHeader|msg|err|to[A-Z]\w*|_bsontype|__.*|[$@].*)$/;

/** The holder, with a trap for every field that it lacks. */
export function trappingAll<T extends object>(holder: T, trap: Trap): T {
  const get = (target: T, name: string | symbol): unknown =>
    typeof name === 'symbol' || name in target || PROBE.test(name) ? Reflect.get(target, name) : trap(name);
  return new Proxy(holder, { get });
}

import { setTimeout as sleep } from 'node:timers/promises';
import { memoryStore, type TaskStore } from 'nest-a2a';

/** A small seeded generator, so that a failure can be run again. */
export function seeded(seed: number): () => number {
  return () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };
}

/** A store with `around` wrapped about each of its methods. */
export function wrapStore(
  around: (method: string, call: () => Promise<unknown>, args: unknown[]) => Promise<unknown>,
  store = memoryStore(),
) {
  return new Proxy(store, {
    get: (target: any, method: string) =>
      typeof target[method] === 'function'
        ? (...args: unknown[]) => around(method, () => target[method](...args), args)
        : undefined,
  }) as TaskStore;
}

/** A store that takes a random time both to hear a call and to answer it. */
export function slowStore(seed: number): TaskStore {
  const random = seeded(seed);
  return wrapStore(async (_, call) => {
    await sleep(random() * 4);
    const result = await call();
    await sleep(random() * 4);
    return result;
  });
}

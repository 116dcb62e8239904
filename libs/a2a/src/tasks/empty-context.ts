import { AsyncLocalStorage } from 'node:async_hooks';

const asAtStartUp = AsyncLocalStorage.snapshot();

/**
 * Runs `work` in a moment, where every `AsyncLocalStorage` is empty: it is not for the request that happens to
 * set it off. It gets a context of its own, so what it puts there with `enterWith` reaches no other work.
 */
export function inEmptyContext(work: () => void): void {
  asAtStartUp(() => queueMicrotask(work));
}

const tails = new Map<string, Promise<unknown>>();

/**
 * Runs `work` after all earlier work on the thread in this process. Two runs at once would each
 * branch from the same checkpoint, and the thread would remember only one of them.
 */
export function inTurn<T>(threadId: string, work: () => Promise<T>): Promise<T> {
  const result = (tails.get(threadId) ?? Promise.resolve()).then(work);
  const forget = (): void => {
    if (tails.get(threadId) === tail) tails.delete(threadId);
  };
  const tail = result.then(forget, forget);
  tails.set(threadId, tail);
  return result;
}

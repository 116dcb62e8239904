/** How long the backend has to answer before it counts as away. */
export const DEADLINE_MS = 2000;

/** Rejects if `work` has not settled in time. A frozen server leaves its sockets open, and BullMQ would wait for good. */
export function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    // After a stall of this process the answer may be waiting unread, and sockets are read before an immediate.
    const timer = setTimeout(() => setImmediate(() => reject(new Error(`no answer within ${ms} ms`))), ms);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A refused connection to a name with several addresses has a code but no message. */
export function reasonOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || String(code);
}

import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it passes, for a change in another process that raises no event here. */
export async function eventually<Result>(
  check: () => Result | Promise<Result>,
  ms = 40_000,
): Promise<Result> {
  const deadline = Date.now() + ms;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(25);
    }
  }
}

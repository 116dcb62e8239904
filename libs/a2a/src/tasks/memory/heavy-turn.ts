import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

const LONGEST_REST_MS = 500;

let last: Promise<void> = Promise.resolve();

/**
 * To be awaited before work that holds the event loop for long, such as parsing megabytes. Such work goes one piece
 * at a time, with a rest after each: a small call needs several turns of the loop, and would meet a piece in each.
 */
export function heavyTurn(): Promise<void> {
  const turn = last;
  last = turn.then(async () => {
    const began = performance.now();
    await nextTurn();
    const rest = Math.min((performance.now() - began) / 4, LONGEST_REST_MS);
    if (rest >= 1) await sleep(rest);
  });
  return turn;
}

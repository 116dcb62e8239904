import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { untilAborted } from '../outbound/until-aborted.js';

const LONGEST_REST_MS = 500;

/** How long heavy work waits for what has to come first. A store that is away must not hold it up for good. */
const FIRST_MS = 5000;

const comeFirst = new Set<() => Promise<unknown> | undefined>();
let last: Promise<void> = Promise.resolve();

/**
 * To be awaited before work that holds the event loop for long, such as parsing megabytes. Such work goes one piece
 * at a time, with a rest after each: a small call needs several turns of the loop, and would meet a piece in each.
 */
export function heavyTurn(): Promise<void> {
  const turn = last.then(async () => {
    const urgent = [...comeFirst].flatMap((work) => work() ?? []);
    if (urgent.length > 0)
      await untilAborted(Promise.all(urgent), AbortSignal.timeout(FIRST_MS)).catch(() => undefined);
  });
  last = turn.then(async () => {
    const began = performance.now();
    await nextTurn();
    const rest = Math.min((performance.now() - began) / 4, LONGEST_REST_MS);
    if (rest >= 1) await sleep(rest);
  });
  return turn;
}

/** Has each piece of heavy work wait for `work`, which gives a promise if it has anything to do. The result ends that. */
export function beforeHeavyTurns(work: () => Promise<unknown> | undefined): () => void {
  comeFirst.add(work);
  return () => void comeFirst.delete(work);
}

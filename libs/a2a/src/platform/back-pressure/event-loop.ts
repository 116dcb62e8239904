import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { untilAborted } from '../outbound/until-aborted.js';

const LONGEST_PAUSE_MS = 500;

/** How long blocking work waits for what has to come first. A store that is away must not hold it up for good. */
const URGENT_MS = 5000;

const urgentWork = new Set<() => Promise<unknown> | undefined>();
let last: Promise<void> = Promise.resolve();

/**
 * To be awaited before work that holds the event loop for long, such as parsing megabytes. Such work goes one piece
 * at a time, with a pause after each: a small call needs several turns of the loop, and would meet a piece in each.
 */
export function yieldBeforeBlocking(): Promise<void> {
  const turn = last.then(async () => {
    const urgent = [...urgentWork].flatMap((work) => work() ?? []);
    if (urgent.length > 0)
      await untilAborted(Promise.all(urgent), AbortSignal.timeout(URGENT_MS)).catch(() => undefined);
  });
  last = turn.then(async () => {
    const began = performance.now();
    await nextTurn();
    const pause = Math.min((performance.now() - began) / 4, LONGEST_PAUSE_MS);
    if (pause >= 1) await sleep(pause);
  });
  return turn;
}

/** Has each piece of blocking work wait for `work`, which gives a promise if it has anything to do. The result ends that. */
export function runBeforeBlocking(work: () => Promise<unknown> | undefined): () => void {
  urgentWork.add(work);
  return () => void urgentWork.delete(work);
}

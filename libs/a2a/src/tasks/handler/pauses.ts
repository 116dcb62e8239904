import { UsageError } from '../exceptions.js';
import type { WatchedChild } from '../format/index.js';
import type { StepCall } from './attempt.js';

/** A shorter pause between attempts is not worth another run. */
const BRIEF_MS = 5000;
/** How often a run that is still busy with other branches asks a child for news. */
const CHILD_POLL_MS = 1000;
/** Beyond this there is no `Date`. */
export const LATEST_TIME = 8.64e15;

export function checkNumber(value: number | undefined, what: string, most = Infinity): void {
  if (value === undefined || (typeof value === 'number' && value >= 0 && value <= most)) return;
  const range = most === Infinity ? '0 or more' : `from 0 to ${most}`;
  throw new UsageError(`${what} must be a number of milliseconds, ${range}, and not ${String(value)}.`);
}

/** The pause before a step's next attempt. A long one ends the run, where that is possible. */
export async function pauseUntil({ name, key, outer }: StepCall<unknown>, until: number): Promise<void> {
  const { run } = outer;
  const { clock } = run.services;
  if (outer.keys) await clock.until(until, run.signal);
  else if (until > clock.now()) {
    await run.branches.block({
      wait: { kind: 'retry', key, name, until },
      stays: run.kind === 'bare' ? 'always' : until - clock.now() <= BRIEF_MS ? 'briefly' : undefined,
      watch: (wake) => clock.at(until, wake),
    });
  }
  outer.assertOpen();
}

/** The child that this step left when the last run ended, if it is still as it was then. */
export async function quietChild({ key, outer }: StepCall<unknown>): Promise<WatchedChild | undefined> {
  const { fold, services } = outer.run;
  const { resumePoint } = fold.replay;
  const child = resumePoint && 'waits' in resumePoint ? resumePoint.waits.get(key)?.child : undefined;
  return child && !(await services.peers.hasNews(fold, child)) ? child : undefined;
}

/** The pause of a step that has left its child, until the child has news. */
export async function pauseForChild({ key, outer }: StepCall<unknown>, child: WatchedChild): Promise<void> {
  const { run } = outer;
  await run.branches.block({
    wait: { kind: 'child', key, name: child.peer, child },
    watch: (wake) => {
      let isStopped = false;
      const poll = async (): Promise<void> => {
        const hasNews = await run.services.peers.hasNews(run.fold, child);
        if (isStopped) return;
        if (hasNews) wake();
        else timer.refresh();
      };
      const timer = setTimeout(() => void poll(), CHILD_POLL_MS);
      return () => {
        isStopped = true;
        clearTimeout(timer);
      };
    },
  });
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import { Runtime } from '../runtime.js';
import { isAsleep } from '../tasks/state/index.js';
import { ACTIVE_STATES } from '../wire/states.js';

/** How long time stands still for a handler that neither ends nor waits. */
const PATIENCE_MS = 5000;

/**
 * Moves on the time by which the app's tasks sleep, retry and pass their deadlines. It stops at each of those in
 * turn, and resolves once the runs and undos that they led to are over. `Date` and timers stay as they are.
 *
 * Give replicas that share a store as a list, so that their clocks move together: one that is ahead takes the
 * other's work for lost.
 */
export async function advanceTime(
  app: INestApplicationContext | INestApplicationContext[],
  ms: number,
): Promise<void> {
  if (!(ms >= 0 && ms < Infinity))
    throw new TypeError(`advanceTime takes milliseconds, 0 or more, not ${ms}.`);
  const runtimes = [...new Set([app].flat())].map((one) => one.get(Runtime));
  if (runtimes.length === 0) throw new TypeError('advanceTime takes an app, or a list of at least one.');
  const clocks = runtimes.map(({ engine }) => engine.services.clock);
  const busy = (): number => runtimes.reduce((sum, runtime) => sum + workOf(runtime), 0);
  const isAnyQueued = async (): Promise<boolean> =>
    (await Promise.all(runtimes.map(isQueued))).includes(true);
  let stuck = 0;

  /** It ends on a look, so that nothing can begin unseen. */
  async function settle(): Promise<void> {
    for (let quiet = 0, end = Date.now() + PATIENCE_MS; quiet < 2;) {
      await sleep(1);
      if (Date.now() > end || busy() < stuck) stuck = Math.max(0, busy());
      quiet = busy() > stuck || (Date.now() <= end && (await isAnyQueued())) ? 0 : quiet + 1;
    }
  }

  await settle();
  const target = Math.ceil(Math.max(0, ...clocks.map((clock) => clock.now())) + ms);
  for (const clock of clocks) clock.horizon = target;
  for (let next = 0; next <= target; await settle())
    await ringAllAfter(runtimes, async () => {
      next = Math.min(...clocks.map((clock) => clock.next));
      for (const runtime of runtimes) next = Math.min(next, await firstAlarm(runtime, target));
      for (const clock of clocks) clock.moveTo(Math.min(next, target));
    });
}

/** Work that waits for the clock is as far as it can get, and does not count. */
function workOf({ engine, waking }: Runtime): number {
  return engine.runs.size + engine.cleanUp.busy + waking.busy - engine.services.clock.waiting;
}

async function isQueued({ engine }: Runtime): Promise<boolean> {
  for (const agentId of engine.cluster ? engine.catalog.agentIds : []) {
    const heads = await engine.log.index.list({ agentId, states: ACTIVE_STATES }, { limit: 1000 });
    if (heads.some((head) => head.lease === null && !isAsleep(head))) return true;
  }
  return false;
}

/** A store shows an alarm only by giving it out, so it is put back. */
async function firstAlarm({ engine }: Runtime, until: number): Promise<number> {
  const { alarms } = engine.log;
  const [head] = await alarms.takeAlarms(engine.catalog.agentIds, until, until + 1, 1);
  if (head?.alarmAt === undefined) return Infinity;
  await alarms.setAlarm(head, head.alarmAt);
  return head.alarmAt;
}

/** Does `work` while none of the apps takes an alarm, and then has them all ring at once. */
async function ringAllAfter(runtimes: Runtime[], work: () => Promise<void>): Promise<void> {
  let ringing = runtimes.length;
  let begin = (): void => undefined;
  const done = new Promise<void>((resolve) => (begin = resolve)).then(work);
  const pause = (): Promise<void> => (--ringing === 0 && begin(), done);
  await Promise.all(runtimes.map(({ waking }) => waking.ringAfter(pause)));
}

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
 */
export async function advanceTime(app: INestApplicationContext, ms: number): Promise<void> {
  if (!(ms >= 0 && ms < Infinity))
    throw new TypeError(`advanceTime takes milliseconds, 0 or more, not ${ms}.`);
  const { engine, waking } = app.get(Runtime);
  const { clock } = engine.services;
  let stuck = 0;

  async function isQueued(): Promise<boolean> {
    for (const agentId of engine.cluster ? engine.catalog.agentIds : []) {
      const heads = await engine.log.index.list({ agentId, states: ACTIVE_STATES }, { limit: 1000 });
      if (heads.some((head) => head.lease === null && !isAsleep(head))) return true;
    }
    return false;
  }

  /** Work that waits for the clock is as far as it can get. It ends on a look, so that nothing can begin unseen. */
  async function settle(): Promise<void> {
    const busy = (): number => engine.runs.size + engine.cleanUp.busy + waking.busy - clock.waiting;
    for (let quiet = 0, end = Date.now() + PATIENCE_MS; quiet < 2;) {
      await sleep(1);
      if (Date.now() > end || busy() < stuck) stuck = Math.max(0, busy());
      quiet = busy() > stuck || (Date.now() <= end && (await isQueued())) ? 0 : quiet + 1;
    }
  }

  /** A store shows an alarm only by giving it out, so it is put back. */
  async function firstAlarm(until: number): Promise<number> {
    const { alarms } = engine.log;
    const [head] = await alarms.takeAlarms(engine.catalog.agentIds, until, until + 1, 1);
    if (head?.alarmAt === undefined) return Infinity;
    await alarms.setAlarm(head, head.alarmAt);
    return head.alarmAt;
  }

  await settle();
  const target = (clock.horizon = Math.ceil(clock.now() + ms));
  for (let next = 0; next <= target; await settle())
    await waking.ringAfter(async () => {
      next = Math.min(await firstAlarm(target), clock.next);
      clock.moveTo(Math.min(next, target));
    });
}

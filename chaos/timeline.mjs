import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Starts the callers and inflicts the faults, each at its time. The clock stops while a fault waits for
 * its process to be back, so that on a slow machine too the faults fall among the tasks.
 * Resolves once everything runs again, to the callers under way and how long Postgres was away.
 */
export async function play(callers, faults, fleet, servers) {
  const events = [...callers.map((caller) => ({ atMs: caller.plan.atMs, caller })), ...faults];
  const calls = [];
  const recoveries = new Map();
  let outageMs = 0;
  let start = Date.now();

  async function restart({ server, forMs }) {
    const began = Date.now();
    await servers[server].halt();
    await sleep(forMs);
    await servers[server].start();
    if (server === 'postgres') outageMs += Date.now() - began;
  }

  for (const event of events.sort((a, b) => a.atMs - b.atMs)) {
    await sleep(Math.max(0, start + event.atMs - Date.now()));
    if (event.caller) calls.push(event.caller.run());
    else if (event.type === 'restart') recoveries.set(event.server, restart(event));
    else {
      const target = fleet[event.process];
      const waitingSince = Date.now();
      await recoveries.get(target);
      start += Date.now() - waitingSince;
      const fault = event.type === 'kill' ? target.killAndRestart() : target.pause(event.forMs);
      // It gets time to take work before the next fault.
      recoveries.set(
        target,
        fault.then(() => sleep(750)),
      );
    }
  }
  await Promise.all(recoveries.values());
  return { calling: Promise.all(calls), outageMs };
}

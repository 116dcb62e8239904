import { setMaxListeners } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, startPostgres, startRedis } from '../scripts/services.mjs';
import { AgentProcess } from './agent-process.mjs';
import { Caller } from './caller.mjs';
import { check } from './check.mjs';
import { planFaults, planTasks, seeded } from './plan.mjs';
import { readLogs } from './store.mjs';
import { play } from './timeline.mjs';
import { isFinal } from './view.mjs';
import { startReceiver } from './webhook-receiver.mjs';

/** How long after the last fault an unfinished task counts as stuck. */
const SETTLE_MS = 60_000;

/** Each starts its servers, into `servers`, and says how the agent is to use them. */
export const SETUPS = {
  async postgres(servers) {
    const { url } = (servers.postgres = await startPostgres());
    return { processes: 3, storage: { connectionString: url }, queue: { postgres: url } };
  },
  async redis(servers) {
    servers.postgres = await startPostgres();
    servers.redis = await startRedis();
    const storage = { connectionString: servers.postgres.url };
    return { processes: 3, storage, queue: { redis: servers.redis.url } };
  },
  sqlite: async (_, directory) => ({ processes: 1, storage: { path: join(directory, 'tasks.db') } }),
};

/** Runs the tasks and the faults on one set-up, with its files in `directory`, and checks the outcome. */
export async function runScenario(name, seed, size, directory, broken) {
  const servers = {};
  const fleet = [];
  const journal = join(directory, 'steps.txt');
  writeFileSync(journal, '');
  const output = openSync(join(directory, 'agents.log'), 'a');
  const receiver = await startReceiver(seeded(`${seed} webhooks`));
  const patience = new AbortController();
  setMaxListeners(0, patience.signal);
  const killFleet = () => Promise.all(fleet.map((each) => each.stop()));
  process.on('exit', killFleet);
  try {
    const { processes, storage, queue } = await SETUPS[name](servers, directory);
    while (fleet.length < processes) {
      const settings = { port: await freePort(), storage, queue, journal, broken };
      fleet.push(new AgentProcess(settings, output));
    }
    await Promise.all(fleet.map((each) => each.start()));

    const surroundings = {
      urls: fleet.map(({ url }) => url),
      webhookUrl: receiver.url,
      signal: patience.signal,
    };
    const callers = planTasks(seed, size).map(
      (plan) => new Caller(plan, { ...surroundings, random: seeded(`${seed} caller ${plan.n}`) }),
    );
    const faults = planFaults(seed, size, { processes, servers: Object.keys(servers) });
    const { calling, outageMs } = await play(callers, faults, fleet, servers);

    const deadline = setTimeout(() => patience.abort(), SETTLE_MS);
    await calling;
    const hooked = callers.filter(({ plan }) => plan.webhook);
    const hasEnded = ({ plan }) => endsWithFinalState(receiver.events.get(plan.n));
    while (!hooked.every(hasEnded) && !patience.signal.aborted) await sleep(100);
    const logs = await readLogs(storage, patience.signal);
    clearTimeout(deadline);

    const tasks = new Map();
    for (const caller of callers.filter(({ id }) => id)) {
      caller.signal = AbortSignal.timeout(10_000);
      tasks.set(caller.id, await caller.fetchTask());
    }
    await killFleet();
    const { problems, figures } = check({
      callers,
      tasks,
      logs,
      webhooks: receiver.events,
      journal: readFileSync(journal, 'utf8'),
      crashes: fleet.reduce((sum, { crashes }) => sum + crashes, 0),
      outageMs,
    });
    const deadlock = servers.postgres?.log().match(/deadlock detected[^]{0,600}/);
    if (deadlock) problems.set('Postgres sees no deadlock', [deadlock[0]]);
    const count = (type) => faults.filter((fault) => fault.type === type).length;
    const inflicted = { kills: count('kill'), pauses: count('pause'), serverRestarts: count('restart') };
    const { deliveries, repeats } = receiver;
    return {
      problems,
      figures: { processes, tasks: callers.length, ...inflicted, ...figures, deliveries, repeats },
    };
  } finally {
    patience.abort();
    receiver.close();
    process.off('exit', killFleet);
    await killFleet();
    await Promise.all(Object.values(servers).map((server) => server.stop()));
    closeSync(output);
  }
}

function endsWithFinalState(events = []) {
  return events.some(({ task, statusUpdate }) => isFinal((task ?? statusUpdate)?.status.state));
}

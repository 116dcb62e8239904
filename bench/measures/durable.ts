import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from 'nest-a2a';
import { request } from 'undici';
import { alternate, load, median, message, quantile, resultIn, rpc, type Exchange } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';
import type { Woken } from '../servers/durable.js';

const SLEEPERS = 20_000;
const AT_ONCE = 4000;
const DAY = 24 * 60 * 60 * 1000;

function calling(skillId: string, result: string): Exchange {
  return {
    path: '/a2a',
    body: () => rpc('SendMessage', message(skillId, { text: result })),
    check: (answer) =>
      assert.equal(resultIn<{ task: Task }>(answer).task.artifacts?.[0]?.parts[0]?.text, result),
  };
}

function napping(until: () => number): Exchange {
  const configuration = { returnImmediately: true };
  return {
    path: '/a2a',
    body: () =>
      rpc('SendMessage', { ...message('nap', { text: String(Math.round(until())) }), configuration }),
    check: (answer) => assert.equal(resultIn<{ task: Task }>(answer).task.status.state, 'TASK_STATE_WORKING'),
  };
}

const ECHO = calling('echo', 'hello');

async function look({ origin }: BenchServer): Promise<Woken> {
  return (await (await request(`${origin}/woken`)).body.json()) as Woken;
}

/** Resolves once so many tasks have completed since the last look. */
async function woken(server: BenchServer, count: number): Promise<Woken> {
  const all: Woken = { lateness: [], completed: 0, lastCompletedAt: 0 };
  while (all.completed < count) {
    await sleep(500);
    const { lateness, completed, lastCompletedAt } = await look(server);
    all.lateness.push(...lateness);
    all.completed += completed;
    all.lastCompletedAt ||= all.completed >= count ? lastCompletedAt : 0;
  }
  return all;
}

export async function steps(processes: Processes): Promise<Row[]> {
  const postgres = await processes.postgres();
  const [ours, dbos] = [
    await processes.server('durable', { postgres }),
    await processes.server('dbos', { postgres }),
  ];
  const workflow: Exchange = {
    path: '/steps',
    body: () => '{}',
    check: (answer) => assert.equal(answer, '6'),
  };
  await load(ours, calling('steps', '6'), { calls: 5000 });
  await load(dbos, workflow, { ms: 4000 });
  const rates = await alternate(5, {
    ours: async () => (await load(ours, calling('steps', '6'), { ms: 1200 })).perSecond,
    dbos: async () => (await load(dbos, workflow, { ms: 1200 })).perSecond,
  });
  const [our, their] = [median(rates.ours), median(rates.dbos)];
  const figures = `${figure(our)} against ${figure(their)} calls/s`;
  return [
    { work: 'Three steps on Postgres', figures, value: our / their, unit: '× DBOS', target: { atLeast: 7 } },
  ];
}

export async function sleepers(processes: Processes): Promise<Row[]> {
  const server = await processes.server('durable', { sqlite: processes.path('tasks.sqlite') });
  const heapAfter = async (calls: number): Promise<number> => {
    await load(
      server,
      napping(() => Date.now() + DAY),
      { calls },
    );
    await sleep(500);
    return (await server.memory()).live;
  };
  const [before, after] = [await heapAfter(5000), await heapAfter(SLEEPERS)];
  return [
    {
      work: `${figure(SLEEPERS)} more sleeping tasks, SQLite`,
      figures: `a heap of ${figure(after / 1e6)} against ${figure(before / 1e6)} MB`,
      value: (after - before) / 1e6,
      unit: 'MB added',
      target: { atMost: 2 },
    },
  ];
}

export async function waking(processes: Processes): Promise<Row[]> {
  const server = await processes.server('durable', { postgres: await processes.postgres(), counts: true });
  let n = 0;
  await load(
    server,
    napping(() => Date.now() + 1000 + 11 * n++),
    { calls: 200, connections: 1 },
  );
  const { lateness } = await woken(server, 200);

  await load(server, ECHO, { calls: AT_ONCE });
  const calls = (await load(server, ECHO, { calls: AT_ONCE })).perSecond;
  await look(server);
  const second = Date.now() + (2.5 * AT_ONCE * 1000) / calls + 1000;
  // Spread over the whole second, they could not be woken at more than their own rate.
  await load(
    server,
    napping(() => second),
    { calls: AT_ONCE },
  );
  assert.ok(Date.now() < second, 'The tasks were not all asleep in time.');
  const rate = (AT_ONCE * 1000) / ((await woken(server, AT_ONCE)).lastCompletedAt - second);
  return [
    {
      work: "A sleep's lateness on an idle process, Postgres, p99",
      figures: `median ${figure(median(lateness))} ms, of ${lateness.length}`,
      value: quantile(lateness, 0.99),
      unit: 'ms',
      target: { atMost: 1000 },
    },
    {
      work: `${figure(AT_ONCE)} sleeps that end together, Postgres`,
      figures: `${figure(rate)} woken against ${figure(calls)} new calls/s`,
      value: rate / calls,
      unit: '×',
      target: { atLeast: 0.5 },
    },
  ];
}

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from 'nest-a2a';
import { request } from 'undici';
import { alternate, load, median, message, quantile, resultIn, rpc, type Exchange } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';
import type { Woken } from '../servers/durable.js';

const SLEEPERS = 100_000;
const AT_ONCE = 10_000;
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
  await load(dbos, workflow, { calls: 2000 });
  const rates = await alternate(5, {
    ours: async () => (await load(ours, calling('steps', '6'), { ms: 2000 })).perSecond,
    dbos: async () => (await load(dbos, workflow, { ms: 2000 })).perSecond,
  });
  const [our, their] = [median(rates.ours), median(rates.dbos)];
  const figures = `${figure(our)} against ${figure(their)} calls/s`;
  return [
    { work: 'Three steps on Postgres', figures, value: our / their, unit: '× DBOS', target: { atLeast: 4 } },
  ];
}

/** Beside a store with as many tasks that have finished, since any larger table is a little slower. */
export async function sleepers(processes: Processes): Promise<Row[]> {
  const start = (): Promise<BenchServer> =>
    processes.server('durable', { sqlite: processes.path('tasks.sqlite') });
  const [sleeping, finished] = [await start(), await start()];
  await load(sleeping, ECHO, { calls: 10_000 });
  await load(finished, ECHO, { calls: 10_000 + SLEEPERS });
  const before = (await sleeping.memory()).live;
  await load(
    sleeping,
    napping(() => Date.now() + DAY),
    { calls: SLEEPERS },
  );
  await sleep(1000);
  const grown = ((await sleeping.memory()).live - before) / 1e6;
  const rates = await alternate(11, {
    sleeping: async () => (await load(sleeping, ECHO, { ms: 1000 })).perSecond,
    finished: async () => (await load(finished, ECHO, { ms: 1000 })).perSecond,
  });
  const [beside, without] = [median(rates.sleeping), median(rates.finished)];
  const work = `${figure(SLEEPERS)} sleeping tasks, SQLite`;
  return [
    {
      work: `${work}: heap`,
      figures: `from ${figure(before / 1e6)} MB`,
      value: grown,
      unit: 'MB more',
      target: { atMost: 10 },
    },
    {
      work: `${work}: other calls`,
      figures: `${figure(beside)} against ${figure(without)} calls/s`,
      value: beside / without,
      unit: '×',
      target: { atLeast: 0.95 },
    },
  ];
}

export async function waking(processes: Processes): Promise<Row[]> {
  const postgres = await processes.server('durable', { postgres: await processes.postgres(), counts: true });
  const sqlite = await processes.server('durable', { sqlite: processes.path('tasks.sqlite'), counts: true });
  let n = 0;
  await load(
    postgres,
    napping(() => Date.now() + 2000 + 23 * n++),
    { calls: 300, connections: 1 },
  );
  const { lateness } = await woken(postgres, 300);
  return [
    {
      work: "A sleep's lateness on an idle process, Postgres, p99",
      figures: `median ${figure(median(lateness))} ms, of ${lateness.length}`,
      value: quantile(lateness, 0.99),
      unit: 'ms',
      target: { atMost: 1000 },
    },
    await wakingTogether('Postgres', postgres),
    await wakingTogether('SQLite', sqlite),
  ];
}

async function wakingTogether(store: string, server: BenchServer): Promise<Row> {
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
  return {
    work: `${figure(AT_ONCE)} sleeps that end together, ${store}`,
    figures: `${figure(rate)} woken against ${figure(calls)} new calls/s`,
    value: rate / calls,
    unit: '×',
    target: { atLeast: 0.5 },
  };
}

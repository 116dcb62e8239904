import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from 'nest-a2a';
import { Pool } from 'undici';
import { HEADERS, load, message, quantile, resultIn, rpc } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';
import { tooManyKeys } from './hostile-inputs.js';

const HOUR = 3_600_000;
/** Long enough that the task gives up its run, and is woken by its alarm. */
const NAP_MS = 1500;
const ALONE_MS = 1500;
/** Tenant B starts a call this often, and a wait with every tenth, whether or not the last has ended. */
const EVERY_MS = 20;

interface Case {
  what: string;
  start(processes: Processes): Promise<BenchServer>;
  /** B's waits are for the queue, and not sleeps. */
  isQueued?: boolean;
  /** Has tenant A pile up its work, and gives what goes on while B is measured. */
  strain(server: BenchServer): Promise<() => Promise<unknown>>;
}

const onSqlite = (processes: Processes, more?: object): Promise<BenchServer> =>
  processes.server('tenants', { sqlite: processes.path('tasks.db'), ...more });
const onPostgres = async (processes: Processes): Promise<BenchServer> =>
  processes.server('tenants', { postgres: await processes.postgres() });

let peer: BenchServer;

const CASES: Case[] = [
  {
    what: '500 undos that throw, SQLite',
    start: onSqlite,
    async strain(server) {
      await flood(server, 500, 'book');
      return () => sleep(4000);
    },
  },
  {
    what: '600 parents on a frozen agent, SQLite',
    start: async (processes) => onSqlite(processes, { peer: (peer = await onSqlite(processes)).origin }),
    async strain(server) {
      await flood(server, 600, 'delegate', Date.now() + HOUR);
      await sleep(4000);
      process.kill(peer.pid, 'SIGSTOP');
      return () => sleep(4000);
    },
  },
  {
    what: '10,000 tasks that keep running, SQLite',
    start: onSqlite,
    async strain(server) {
      await flood(server, 9000, 'hold', Date.now() + HOUR);
      await flood(server, 1000, 'hold', Date.now() + HOUR, /share of limits.runningTasks/);
      return () => sleep(4000);
    },
  },
  {
    what: '2,000 queued tasks of 500 ms, Postgres',
    start: onPostgres,
    isQueued: true,
    async strain(server) {
      await flood(server, 2000, 'job', 500);
      return () => sleep(4000);
    },
  },
  {
    what: '9,900 sleeps that end together, Postgres',
    start: onPostgres,
    async strain(server) {
      const perSecond = await flood(server, 500, 'nap', Date.now());
      const end = Math.ceil(Date.now() + (9900 / perSecond) * 1000 + 2 * NAP_MS);
      await flood(server, 9900, 'nap', end);
      assert.ok(Date.now() < end - NAP_MS, 'The sleeps took too long to begin.');
      await sleep(end - NAP_MS - Date.now());
      return () => sleep(NAP_MS + 4000);
    },
  },
  {
    what: 'objects of 1.6 million keys, SQLite',
    start: onSqlite,
    async strain({ origin }) {
      const [body, headers] = [tooManyKeys(), as('a')];
      const pool = new Pool(origin);
      const keepSending = async (end: number): Promise<void> => {
        while (Date.now() < end) {
          const response = await pool.request({ path: '/a2a', method: 'POST', headers, body });
          assert.match(await response.body.text(), /limits.keys/);
        }
      };
      return () => Promise.all([1, 2].map(() => keepSending(Date.now() + 4000))).finally(() => pool.close());
    },
  },
];

/** What tenant B sees while tenant A asks for all that it can. */
export async function tenants(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  const [p99s, refusals]: [number[], number[]] = [[], []];
  for (const one of CASES) {
    const server = await one.start(processes);
    await flood(server, 500, 'ping');
    const alone = await observe(server, one, () => sleep(ALONE_MS));
    const beside = await observe(server, one, await one.strain(server));
    await processes.close();
    p99s.push(beside.p99);
    refusals.push(beside.refused);
    rows.push({
      work: `a tenant's longest wait beside another's ${one.what}`,
      figures: `${figure(beside.longestWait)} against ${figure(alone.longestWait)} ms alone`,
      value: beside.longestWait - alone.longestWait,
      unit: 'ms more',
      target: { atMost: 1000 },
    });
  }
  const worst = (work: string, values: number[], unit: string, atMost: number): Row => ({
    work,
    figures: values.map(figure).join(', '),
    value: Math.max(...values),
    unit,
    target: { atMost },
  });
  return [
    ...rows,
    worst("that tenant's calls in those six cases", p99s, 'ms at p99', 300),
    worst("that tenant's calls and waits that failed", refusals, 'failed', 0),
  ];
}

const as = (tenant: string): Record<string, string> => ({ ...HEADERS, 'x-tenant': tenant });

/** Starts so many tasks for tenant A, and gives the rate. */
async function flood(
  server: BenchServer,
  calls: number,
  skillId: string,
  value = 0,
  answer = /"task"/,
): Promise<number> {
  const configuration = { returnImmediately: true };
  const body = (): string =>
    rpc('SendMessage', { ...message(skillId, { text: String(value) }), configuration });
  const check = (text: string): void => assert.match(text, answer);
  return (await load(server, { path: '/a2a', headers: as('a'), body, check }, { calls })).perSecond;
}

/** Tenant B calls and waits until `meanwhile` is over. A wait is counted from when it should have ended. */
async function observe(
  { origin }: BenchServer,
  { isQueued }: Case,
  meanwhile: () => Promise<unknown>,
): Promise<{ longestWait: number; p99: number; refused: number }> {
  const pool = new Pool(origin);
  let [isOver, refused] = [false, 0];
  const time = async (skillId: string, value: number, dueAt = Date.now()): Promise<number> => {
    const body = rpc('SendMessage', message(skillId, { text: String(value) }));
    try {
      const response = await pool.request({ path: '/a2a', method: 'POST', headers: as('b'), body });
      assert.equal(
        resultIn<{ task: Task }>(await response.body.text()).task.status.state,
        'TASK_STATE_COMPLETED',
      );
    } catch (error) {
      console.error(String(error));
      refused += 1;
    }
    return Date.now() - dueAt;
  };
  const [calls, waits]: [Promise<number>[], Promise<number>[]] = [[], []];
  const keepCalling = async (): Promise<void> => {
    for (; !isOver; await sleep(EVERY_MS)) {
      const end = Date.now() + NAP_MS;
      if (calls.length % 10 === 0) waits.push(isQueued ? time('job', 0) : time('nap', end, end));
      calls.push(time('ping', 0));
    }
  };
  await Promise.all([keepCalling(), meanwhile().finally(() => (isOver = true))]);
  const [longestWait, p99] = [
    quantile(await Promise.all(waits), 1),
    quantile(await Promise.all(calls), 0.99),
  ];
  await pool.close();
  return { longestWait, p99, refused };
}

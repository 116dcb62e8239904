import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from 'nest-a2a';
import { Pool, request } from 'undici';
import { HEADERS, message, post, quantile, resultIn, rpc, scoreLead, send } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';
import { HOSTILE_INPUTS } from './hostile-inputs.js';

const HOSTILE_MS = 20_000;
/** The other caller starts a call this often whether or not the last has ended, so a stall counts for its whole length. */
const EVERY_MS = 20;
const CONNECTIONS = 32;
const RUNNING = 20;

/** One caller sends the worst that the limits allow. A second process would take over any task whose lease ran out. */
export async function neighbour(processes: Processes): Promise<Row[]> {
  const bodies = Object.values(HOSTILE_INPUTS).map((make) => make());
  const postgres = await processes.postgres();
  const server = await processes.server('nest-a2a', { postgres });
  const peer = await processes.server('nest-a2a', { postgres });
  const waiting = { ...message('wait', { text: '3600000' }), configuration: { returnImmediately: true } };
  const running = await Promise.all(Array.from({ length: RUNNING }, () => send(server, waiting)));
  const large = await send(server, message('score-lead', { text: 'x'.repeat(15 * 2 ** 20) }));
  bodies.push(Buffer.from(rpc('GetTask', { id: large.id })));

  // Its connections are open beforehand, as those of a caller in steady use are.
  const pool = new Pool(server.origin, { connections: CONNECTIONS });
  processes.defer(() => pool.destroy());
  await Promise.all(Array.from({ length: CONNECTIONS }, () => timeCall(server, pool)));

  const end = Date.now() + HOSTILE_MS;
  let [sent, isOver] = [0, false];
  const hostile = Promise.all(
    [...bodies, ...bodies].map(async (body) => {
      for (; Date.now() < end; sent++) {
        const response = await request(`${server.origin}/a2a`, { method: 'POST', headers: HEADERS, body });
        await response.body.dump({ limit: Number.MAX_SAFE_INTEGER });
      }
    }),
  ).finally(() => (isOver = true));
  const calls: Promise<number | undefined>[] = [];
  const keepCalling = async (): Promise<void> => {
    for (; !isOver; await sleep(EVERY_MS)) calls.push(timeCall(server, pool));
  };
  await Promise.all([hostile, keepCalling()]);
  const times = (await Promise.all(calls)).filter((ms) => ms !== undefined);

  const states = await Promise.all(running.map(({ id }) => stateOf(peer, id)));
  return [
    {
      work: "a caller's calls beside a hostile neighbour, Postgres",
      figures: `${figure(calls.length)} calls beside ${sent} hostile ones`,
      value: calls.length - times.length,
      unit: 'failed',
      target: { atMost: 0 },
    },
    {
      work: 'leases beside a hostile neighbour',
      figures: `${RUNNING} running tasks`,
      value: states.filter((state) => state !== 'TASK_STATE_WORKING').length,
      unit: 'lost',
      target: { atMost: 0 },
    },
    {
      work: "that caller's latency",
      figures: `median ${figure(quantile(times, 0.5))} ms, longest ${figure(quantile(times, 1))} ms`,
      value: quantile(times, 0.99),
      unit: 'ms at p99',
    },
  ];
}

/** `undefined` for a call that failed. */
async function timeCall(server: BenchServer, pool: Pool): Promise<number | undefined> {
  const { path, body, check } = scoreLead(server);
  const start = performance.now();
  try {
    const response = await pool.request({ path, method: 'POST', headers: HEADERS, body: body() });
    check(await response.body.text());
    return performance.now() - start;
  } catch (error) {
    console.error(String(error));
    return undefined;
  }
}

async function stateOf(server: BenchServer, id: string): Promise<string> {
  return resultIn<Task>(await (await post(server, rpc('GetTask', { id }))).body.text()).status.state;
}

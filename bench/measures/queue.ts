import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { alternate, load, median, message, resultIn, rpc, type Exchange } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const WAIT_MS = 250;
const CONCURRENCY = 10;

interface Shape {
  onRedis: boolean;
  workers: number;
  concurrency?: number;
}

function waiting(ms: number): Exchange {
  return {
    path: '/a2a',
    body: () => rpc('SendMessage', message('wait', { text: String(ms) })),
    check: (answer) =>
      assert.equal(resultIn<{ task: Task }>(answer).task.artifacts?.[0]?.parts[0]?.text, String(ms)),
  };
}

/** Starts a cluster, and gives a round on it: tasks a second, each sent to a process that only serves and awaited there. */
async function cluster(processes: Processes, shape: Shape): Promise<(waitMs: number) => Promise<number>> {
  const { onRedis, workers, concurrency } = shape;
  const postgres = await processes.postgres();
  const redis = onRedis ? await processes.redis() : undefined;
  const front = await processes.server('nest-a2a', { postgres, cluster: { redis, worker: false } });
  for (let count = 0; count < workers; count++)
    await processes.server('nest-a2a', { postgres, cluster: { redis, worker: true, concurrency } });

  await load(front, waiting(0), { calls: 1000 * workers, connections: 60 });
  return async (waitMs) => (await load(front, waiting(waitMs), { ms: 4000, connections: 60 })).perSecond;
}

export async function workers(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  for (const onRedis of [false, true]) {
    const one = await cluster(processes, { onRedis, workers: 1, concurrency: CONCURRENCY });
    const three = await cluster(processes, { onRedis, workers: 3, concurrency: CONCURRENCY });
    // The longer wait shows how the workers scale while the machine has CPU to spare.
    for (const waitMs of onRedis ? [WAIT_MS] : [WAIT_MS, 2 * WAIT_MS]) {
      const rates = await alternate(3, { one: () => one(waitMs), three: () => three(waitMs) });
      rows.push({
        work: `queued tasks that wait ${waitMs} ms, 3 workers, BullMQ on ${onRedis ? 'Redis' : 'Postgres'}`,
        figures: `${figure(median(rates.three))} against ${figure(median(rates.one))} tasks/s`,
        value: median(rates.three) / median(rates.one),
        unit: '× one worker',
        target: waitMs === WAIT_MS ? { atLeast: 2.5 } : undefined,
      });
    }
    await processes.close();
  }
  return rows;
}

/** What the queue itself can carry, with tasks that do nothing. */
export async function ceiling(processes: Processes): Promise<Row[]> {
  const onPostgres = await cluster(processes, { onRedis: false, workers: 1 });
  const onRedis = await cluster(processes, { onRedis: true, workers: 1 });
  const { postgres, redis } = await alternate(5, { postgres: () => onPostgres(0), redis: () => onRedis(0) });
  return [
    {
      work: 'queued tasks that do nothing, 1 worker, BullMQ on Postgres',
      figures: `${figure(median(postgres))} against ${figure(median(redis))} tasks/s`,
      value: median(postgres) / median(redis),
      unit: '× on Redis',
    },
  ];
}

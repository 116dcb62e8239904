import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { alternate, load, median, message, resultIn, rpc } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const WAIT_MS = 250;
const CONCURRENCY = 10;

interface Shape {
  onRedis: boolean;
  workers: number;
  waitMs: number;
  concurrency?: number;
}

/** Starts a cluster, and gives a round on it: tasks a second, each sent to a process that only serves and awaited there. */
async function cluster(processes: Processes, shape: Shape): Promise<() => Promise<number>> {
  const { onRedis, workers, waitMs, concurrency } = shape;
  const postgres = await processes.postgres();
  const redis = onRedis ? await processes.redis() : undefined;
  const front = await processes.server('nest-a2a', { postgres, cluster: { redis, worker: false } });
  for (let count = 0; count < workers; count++)
    await processes.server('nest-a2a', { postgres, cluster: { redis, worker: true, concurrency } });

  const waiting = (ms: number) => ({
    path: '/a2a',
    body: () => rpc('SendMessage', message('wait', { text: String(ms) })),
    check: (answer: string) =>
      assert.equal(resultIn<{ task: Task }>(answer).task.artifacts?.[0]?.parts[0]?.text, String(ms)),
  });
  await load(front, waiting(0), { calls: 1000 * workers, connections: 60 });
  return async () => (await load(front, waiting(waitMs), { ms: 4000, connections: 60 })).perSecond;
}

export async function workers(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  for (const onRedis of [false, true]) {
    const shape = { onRedis, waitMs: WAIT_MS, concurrency: CONCURRENCY };
    const { one, three } = await alternate(3, {
      one: await cluster(processes, { ...shape, workers: 1 }),
      three: await cluster(processes, { ...shape, workers: 3 }),
    });
    await processes.close();
    rows.push({
      work: `queued tasks that wait ${WAIT_MS} ms, 3 workers, BullMQ on ${onRedis ? 'Redis' : 'Postgres'}`,
      figures: `${figure(median(three))} against ${figure(median(one))} tasks/s`,
      value: median(three) / median(one),
      unit: '× one worker',
      target: { atLeast: 2.5 },
    });
  }
  return rows;
}

/** What the queue itself can carry, with tasks that do nothing. */
export async function ceiling(processes: Processes): Promise<Row[]> {
  const { postgres, redis } = await alternate(3, {
    postgres: await cluster(processes, { onRedis: false, workers: 1, waitMs: 0 }),
    redis: await cluster(processes, { onRedis: true, workers: 1, waitMs: 0 }),
  });
  const figures = `${figure(median(postgres))} tasks/s with BullMQ on Postgres, ${figure(median(redis))} on Redis`;
  return [{ work: 'queued tasks that do nothing, 1 worker', figures }];
}

import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { load, message, resultIn, rpc } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const WAIT_MS = 250;
const CONCURRENCY = 10;

/** Tasks a second, each sent to a process that only serves and awaited there. */
async function throughput(front: BenchServer, waitMs: number): Promise<number> {
  const exchange = {
    path: '/a2a',
    body: () => rpc('SendMessage', message('wait', { text: String(waitMs) })),
    check: (answer: string) =>
      assert.equal(resultIn<{ task: Task }>(answer).task.artifacts?.[0]?.parts[0]?.text, String(waitMs)),
  };
  await load(front, exchange, { ms: 1000, connections: 60 });
  return (await load(front, exchange, { ms: 6000, connections: 60 })).perSecond;
}

export async function workers(processes: Processes): Promise<Row[]> {
  const postgres = await processes.postgres();
  const start = (worker: boolean): Promise<BenchServer> =>
    processes.server('nest-a2a', { postgres, cluster: { worker, concurrency: CONCURRENCY } });
  const front = await start(false);
  await start(true);
  const one = await throughput(front, WAIT_MS);
  await Promise.all([start(true), start(true)]);
  const three = await throughput(front, WAIT_MS);
  return [
    {
      work: `queued tasks that wait ${WAIT_MS} ms, 3 workers against 1`,
      figures: `${figure(three)} against ${figure(one)} tasks/s`,
      value: three / one,
      unit: '×',
      target: { atLeast: 2.5 },
    },
  ];
}

/** What the queue itself can carry, with tasks that do nothing. */
export async function ceiling(processes: Processes): Promise<Row[]> {
  const rate = async (withRedis: boolean): Promise<string> => {
    const postgres = await processes.postgres();
    const redis = withRedis ? await processes.redis() : undefined;
    const front = await processes.server('nest-a2a', { postgres, cluster: { redis, worker: false } });
    await processes.server('nest-a2a', { postgres, cluster: { redis, worker: true } });
    const perSecond = await throughput(front, 0);
    await processes.close();
    return figure(perSecond);
  };
  const figures = `${await rate(false)} tasks/s with BullMQ on Postgres, ${await rate(true)} on Redis`;
  return [{ work: 'queued tasks that do nothing, 1 worker', figures }];
}

import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { load, message, resultIn, rpc, type Exchange } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const WAIT_MS = 250;
const CONCURRENCY = 10;

function waiting(ms: number): Exchange {
  return {
    path: '/a2a',
    body: () => rpc('SendMessage', message('wait', { text: String(ms) })),
    check: (answer) =>
      assert.equal(resultIn<{ task: Task }>(answer).task.artifacts?.[0]?.parts[0]?.text, String(ms)),
  };
}

/** Each task is sent to a process that only serves, and is awaited there. */
export async function workers(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  for (const queue of ['Postgres', 'Redis']) {
    const postgres = await processes.postgres();
    const redis = queue === 'Redis' ? await processes.redis() : undefined;
    const start = (worker: boolean): Promise<BenchServer> =>
      processes.server('nest-a2a', {
        postgres,
        cluster: { redis, worker, concurrency: worker ? CONCURRENCY : undefined },
      });
    const [front] = await Promise.all([start(false), start(true)]);
    const rate = async (waitMs: number, ms: number, connections: number): Promise<number> =>
      (await load(front, waiting(waitMs), { ms, connections })).perSecond;
    await rate(0, 1000, 60);
    const one = await rate(WAIT_MS, 2500, 2 * CONCURRENCY);
    await Promise.all([start(true), start(true)]);
    const most = await rate(0, 2500, 60);
    const three = await rate(WAIT_MS, 2500, 6 * CONCURRENCY);
    rows.push({
      work: `Queued tasks that wait ${WAIT_MS} ms, 3 workers, BullMQ on ${queue}`,
      figures: `${figure(three)} against ${figure(one)} tasks/s; ${figure(most)} that do not wait`,
      value: three / one,
      unit: '× one worker',
      target: { atLeast: 2.5 },
    });
    await processes.close();
  }
  return rows;
}

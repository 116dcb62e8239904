import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { request } from 'undici';
import { alternate, call, median, post, resultIn, rpc } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const [FEW, MANY] = [10_000, 100_000];
const PAGE = 50;

/** By the clock, since much of the work is Postgres's. */
async function timesAmong(server: BenchServer, count: number): Promise<Record<string, number[]>> {
  const timed = (work: () => Promise<void>) => async (): Promise<number> => {
    const start = performance.now();
    await work();
    return performance.now() - start;
  };
  const get = async (path: string): Promise<unknown> => (await request(server.origin + path)).body.json();
  const pages = (...queries: string[]) =>
    timed(async () => {
      for (const query of queries) assert.equal(await get(`/list?${query}`), PAGE);
    });
  const listings = {
    'Two inboxes': pages('tenant=large&to=ada', 'tenant=large&to=bob'),
    "Two tenants' pages": pages('tenant=large', 'tenant=small'),
    '`ListTasks`': timed(async () => {
      const answer = await (await post(server, rpc('ListTasks', {}))).body.text();
      const { tasks, totalSize } = resultIn<{ tasks: Task[]; totalSize: number }>(answer);
      assert.deepEqual([tasks.length, totalSize], [PAGE, count]);
    }),
    "The dashboard's overview": timed(async () =>
      assert.ok(((await get('/ops/api/overview')) as { inbox: { count: number } }).inbox.count > 0),
    ),
  };
  await alternate(15, listings);
  return alternate(21, listings);
}

/** The store has as many finished tasks as open ones. One of each pair of pages has the newest, and one the oldest. */
export async function listings(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  for (const store of ['SQLite', 'Postgres']) {
    const server = await processes.server(
      'crowded',
      store === 'SQLite'
        ? { sqlite: processes.path('tasks.sqlite') }
        : { postgres: await processes.postgres() },
    );
    const add = async (count: number): Promise<void> => {
      await call(server, `/fill/approve/large/ada/${count}`);
      await call(server, `/fill/greet/large/nobody/${count}`);
    };
    await call(server, `/fill/approve/large/bob/${PAGE}`);
    await call(server, `/fill/approve/small/ada/${PAGE}`);
    await add(FEW);
    const few = await timesAmong(server, FEW);
    await add(MANY - FEW);
    for (const [name, times] of Object.entries(await timesAmong(server, MANY))) {
      const [large, small] = [median(times), median(few[name] ?? [])];
      rows.push({
        work: `${name} among ${figure(MANY)} open tasks, ${store}`,
        figures: `${figure(large)} against ${figure(small)} ms`,
        value: large / small,
        unit: `× the time among ${figure(FEW)}`,
        target: { atMost: 2 },
      });
    }
    await processes.close();
  }
  return rows;
}

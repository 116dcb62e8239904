import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { request } from 'undici';
import { alternate, call, median, post, resultIn, rpc } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const [FEW, MANY] = [10_000, 100_000];
const PAGE = 50;
const AS_DASHBOARD = { 'a2a-dashboard': '1' };

/** By the clock, since much of the work is Postgres's. */
function listingsOn(server: BenchServer, count: number): Record<string, () => Promise<number>> {
  const timed = (work: () => Promise<void>) => async (): Promise<number> => {
    const start = performance.now();
    await work();
    return performance.now() - start;
  };
  const get = async (path: string): Promise<unknown> =>
    (await request(server.origin + path, { headers: AS_DASHBOARD })).body.json();
  const pages = (...queries: string[]) =>
    timed(async () => {
      for (const query of queries) assert.equal(await get(`/list?${query}`), PAGE);
    });
  return {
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
}

/** The store has as many finished tasks as open ones. One of each pair of pages has the newest, and one the oldest. */
export async function listings(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  for (const store of ['SQLite', 'Postgres']) {
    const filled = async (count: number): Promise<ReturnType<typeof listingsOn>> => {
      const setup =
        store === 'SQLite'
          ? { sqlite: processes.path('tasks.sqlite') }
          : { postgres: await processes.postgres() };
      const server = await processes.server('crowded', setup);
      await call(server, `/fill/approve/large/bob/${PAGE}`);
      await call(server, `/fill/approve/small/ada/${PAGE}`);
      await call(server, `/fill/approve/large/ada/${count}`);
      await call(server, `/fill/greet/large/nobody/${count}`);
      return listingsOn(server, count);
    };
    const [few, many] = await Promise.all([filled(FEW), filled(MANY)]);
    for (const name of Object.keys(few)) {
      const times = await alternate(21, { few: few[name]!, many: many[name]! });
      const [large, small] = [median(times.many), median(times.few)];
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

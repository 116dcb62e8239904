import { alternate, load, median, scoreLead } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

/** Enough for the compiler to settle, and for the memory store to be full and evicting. */
const WARM_UP_CALLS = 12_000;

export async function calls(processes: Processes): Promise<Row[]> {
  const warmed = async (...args: Parameters<Processes['server']>) => {
    const server = await processes.server(...args);
    await load(server, scoreLead(server), { calls: WARM_UP_CALLS, ms: 4000 });
    return () => load(server, scoreLead(server), { ms: 1000 });
  };
  const results = await alternate(7, {
    memory: await warmed('nest-a2a'),
    sqlite: await warmed('nest-a2a', { sqlite: processes.path('tasks.sqlite') }),
    postgres: await warmed('nest-a2a', { postgres: await processes.postgres() }),
    plain: await warmed('plain'),
    sdk: await warmed('sdk'),
  });
  type Name = keyof typeof results;
  const rate = (name: Name): number => median(results[name].map(({ perSecond }) => perSecond));
  const p99 = (name: Name): number => median(results[name].map((result) => result.p99));
  const against = (work: string, ours: Name, theirs: 'plain' | 'sdk', atLeast: number): Row => ({
    work,
    figures: `${figure(rate(ours))} against ${figure(rate(theirs))} calls/s`,
    value: rate(ours) / rate(theirs),
    unit: theirs === 'sdk' ? '× SDK' : '× Plain',
    target: { atLeast },
  });
  const bars = {
    'nest-a2a, memory': rate('memory'),
    'nest-a2a, SQLite': rate('sqlite'),
    'nest-a2a, Postgres': rate('postgres'),
    'Plain Nest route': rate('plain'),
    'SDK, memory': rate('sdk'),
  };
  return [
    { ...against('`score-lead`, memory store', 'memory', 'plain', 1.35), bars },
    {
      work: '`score-lead`, memory store, p99',
      figures: `${figure(p99('memory'))} against ${figure(p99('plain'))} ms`,
      value: p99('memory') / p99('plain'),
      unit: '× Plain',
      target: { atMost: 2 },
    },
    against('`score-lead`, SQLite with `fsync`', 'sqlite', 'sdk', 3.3),
    against('`score-lead`, Postgres', 'postgres', 'sdk', 1),
  ];
}

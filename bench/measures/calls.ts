import { alternate, load, median, scoreLead } from '../load.js';
import type { BenchServer, Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

export async function calls(processes: Processes): Promise<Row[]> {
  const round = (server: BenchServer) => () => load(server, scoreLead(server), { ms: 3000 });
  const results = await alternate(5, {
    memory: round(await processes.server('nest-a2a')),
    sqlite: round(await processes.server('nest-a2a', { sqlite: processes.path('tasks.sqlite') })),
    postgres: round(await processes.server('nest-a2a', { postgres: await processes.postgres() })),
    plain: round(await processes.server('plain')),
    sdk: round(await processes.server('sdk')),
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
    { ...against('`score-lead`, memory store', 'memory', 'plain', 0.9), bars },
    against('`score-lead`, memory store', 'memory', 'sdk', 3.3),
    {
      work: '`score-lead`, memory store, p99',
      figures: `${figure(p99('memory'))} against ${figure(p99('plain'))} ms`,
      value: p99('memory') / p99('plain'),
      unit: '× Plain',
      target: { atMost: 2 },
    },
    against('`score-lead`, SQLite', 'sqlite', 'sdk', 2.5),
    against('`score-lead`, Postgres', 'postgres', 'sdk', 1),
  ];
}

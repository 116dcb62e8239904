import { alternate, median, timeStream } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

export async function streams(processes: Processes): Promise<Row[]> {
  const [memory, sqlite, plain, sdk] = await Promise.all([
    processes.server('nest-a2a'),
    processes.server('nest-a2a', { sqlite: processes.path('tasks.sqlite') }),
    processes.server('plain'),
    processes.server('sdk'),
  ]);
  await timeStream(memory, 30_000);
  const times = await alternate(7, {
    memory1k: () => timeStream(memory, 1000),
    sqlite3k: () => timeStream(sqlite, 3000),
    sqlite30k: () => timeStream(sqlite, 30_000),
    plain30k: () => timeStream(plain, 30_000),
  });
  // The SDK's time grows with the square of the length, so it gets one short round.
  const { sdk1k } = await alternate(1, { sdk1k: () => timeStream(sdk, 1000) });

  const ratio = (work: string, one: number[], other: number[], unit: string, target: Row['target']): Row => ({
    work,
    figures: `${figure(median(one))} against ${figure(median(other))} ms`,
    value: median(one) / median(other),
    unit,
    target,
  });
  return [
    ratio('1,000 chunks, the SDK', sdk1k, times.memory1k, '× the time with the memory store', {
      atLeast: 100,
    }),
    ratio('30,000 chunks, SQLite', times.sqlite30k, times.plain30k, "× Plain's time", { atMost: 3 }),
    ratio('30,000 chunks, SQLite', times.sqlite30k, times.sqlite3k, '× the time for 3,000', { atMost: 12 }),
  ];
}

import { alternate, median, timeStream } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

export async function streams(processes: Processes): Promise<Row[]> {
  const memory = await processes.server('nest-a2a');
  const sqlite = await processes.server('nest-a2a', { sqlite: processes.path('tasks.sqlite') });
  const plain = await processes.server('plain');
  const sdk = await processes.server('sdk');
  const times = await alternate(15, {
    memory1k: () => timeStream(memory, 1000),
    memory3k: () => timeStream(memory, 3000),
    memory10k: () => timeStream(memory, 10_000),
    memory30k: () => timeStream(memory, 30_000),
    sqlite3k: () => timeStream(sqlite, 3000),
    sqlite30k: () => timeStream(sqlite, 30_000),
    plain30k: () => timeStream(plain, 30_000),
  });
  // The SDK's time grows with the square of the length, so it gets fewer rounds.
  const { sdk1k } = await alternate(3, { sdk1k: () => timeStream(sdk, 1000) });
  const sdk3k = [await timeStream(sdk, 3000), await timeStream(sdk, 3000), await timeStream(sdk, 3000)];

  const ms = (values: number[]): string => figure(median(values));
  const ratio = (work: string, ours: number[], theirs: number[], unit: string, atMost: number): Row => ({
    work,
    figures: `${ms(ours)} against ${ms(theirs)} ms`,
    value: median(ours) / median(theirs),
    unit,
    target: { atMost },
  });
  return [
    {
      work: '1,000 and 10,000 chunks',
      figures: `${ms(times.memory1k)} and ${ms(times.memory10k)} ms; the SDK ${ms(sdk1k)} ms for 1,000`,
    },
    {
      work: '3,000 chunks',
      figures: `${ms(times.memory3k)} against ${ms(sdk3k)} ms`,
      value: median(sdk3k) / median(times.memory3k),
      unit: '× faster than SDK',
      target: { atLeast: 100 },
    },
    ratio('30,000 chunks, memory store', times.memory30k, times.plain30k, "× Plain's time", 3),
    ratio('30,000 chunks, memory store', times.memory30k, times.memory3k, '× the time for 3,000', 12),
    ratio('30,000 chunks, SQLite', times.sqlite30k, times.plain30k, "× Plain's time", 3),
    ratio('30,000 chunks, SQLite', times.sqlite30k, times.sqlite3k, '× the time for 3,000', 12),
  ];
}

import 'reflect-metadata';
import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { chart } from './chart.js';
import { calls } from './measures/calls.js';
import { chat } from './measures/chat.js';
import { client } from './measures/client.js';
import { sleepers, steps, waking } from './measures/durable.js';
import { longTasks, statuses } from './measures/growth.js';
import { importing } from './measures/importing.js';
import { inApp } from './measures/in-app.js';
import { listings } from './measures/listings.js';
import { mcp } from './measures/mcp.js';
import { file, heap } from './measures/memory.js';
import { neighbour } from './measures/neighbour.js';
import { workers } from './measures/queue.js';
import { route } from './measures/route.js';
import { streams } from './measures/streams.js';
import { idle, stalled } from './measures/subscribers.js';
import { tenants } from './measures/tenants.js';
import { uniqueLists } from './measures/unique-lists.js';
import { Processes } from './processes.js';
import { isMet, TABLE_HEAD, tableLine, type Row } from './row.js';

const MEASURES = {
  importing,
  calls,
  steps,
  client,
  route,
  mcp,
  streams,
  chat,
  heap,
  idle,
  stalled,
  file,
  workers,
  uniqueLists,
  statuses,
  longTasks,
  listings,
  neighbour,
  tenants,
  sleepers,
  waking,
  inApp,
};

const { values, positionals } = parseArgs({ allowPositionals: true, options: { chart: { type: 'string' } } });
const unknown = positionals.find((name) => !(name in MEASURES));
if (unknown) throw new Error(`"${unknown}" is no measure. They are: ${Object.keys(MEASURES).join(', ')}.`);

const lines = [TABLE_HEAD];
let missed = 0;
for (const [name, measure] of Object.entries(MEASURES)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const [processes, began] = [new Processes(), performance.now()];
  // One measure that breaks counts as a miss, and does not cost the figures of the others.
  const rows = await measure(processes)
    .catch((error: unknown): Row[] => {
      console.error(error);
      return [{ work: name, figures: 'could not be measured', target: { atLeast: 0 } }];
    })
    .finally(() => processes.close());
  for (const row of rows) {
    lines.push(tableLine(row));
    if (!isMet(row)) missed += 1;
    if (row.bars && values.chart)
      writeFileSync(values.chart, chart('score-lead: calls per second, 32 connections', row.bars));
  }
  console.error(`${name}: ${Math.round((performance.now() - began) / 1000)} s`);
}
const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`\nOne run on ${machine}, Node ${process.version}:\n\n${lines.join('\n')}\n`);
console.error(missed === 0 ? 'Every target is met.' : `${missed} missed.`);
process.exit(missed === 0 ? 0 : 1);

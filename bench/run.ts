import 'reflect-metadata';
import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { chart } from './chart.js';
import { calls } from './measures/calls.js';
import { chat } from './measures/chat.js';
import { client } from './measures/client.js';
import { sleepers, steps, waking } from './measures/durable.js';
import { inbox, statuses } from './measures/growth.js';
import { importing } from './measures/importing.js';
import { inApp } from './measures/in-app.js';
import { mcp } from './measures/mcp.js';
import { file, heap } from './measures/memory.js';
import { neighbour } from './measures/neighbour.js';
import { ceiling, workers } from './measures/queue.js';
import { route } from './measures/route.js';
import { stored } from './measures/stored.js';
import { streams } from './measures/streams.js';
import { idle, stalled } from './measures/subscribers.js';
import { tenants } from './measures/tenants.js';
import { uniqueLists } from './measures/unique-lists.js';
import { Processes } from './processes.js';
import { isMet, TABLE_HEAD, tableLine } from './row.js';

const MEASURES = {
  importing,
  calls,
  client,
  route,
  mcp,
  streams,
  chat,
  stored,
  heap,
  idle,
  stalled,
  file,
  workers,
  ceiling,
  uniqueLists,
  statuses,
  inbox,
  neighbour,
  tenants,
  steps,
  sleepers,
  waking,
  inApp,
};

const { values, positionals } = parseArgs({ allowPositionals: true, options: { chart: { type: 'string' } } });
const unknown = positionals.find((name) => !(name in MEASURES));
if (unknown) throw new Error(`"${unknown}" is no measure. They are: ${Object.keys(MEASURES).join(', ')}.`);

console.log(
  `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
console.log(TABLE_HEAD);
let missed = 0;
for (const [name, measure] of Object.entries(MEASURES)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const processes = new Processes();
  for (const row of await measure(processes).finally(() => processes.close())) {
    console.log(tableLine(row));
    if (!isMet(row)) missed += 1;
    if (row.bars && values.chart)
      writeFileSync(values.chart, chart('score-lead: calls per second, 32 connections', row.bars));
  }
}
console.log(missed === 0 ? '\nEvery target is met.' : `\n${missed} missed.`);
process.exit(missed === 0 ? 0 : 1);

// Kills, pauses and restarts real processes under load, and checks that nothing was lost. Runs against dist/.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Option, program } from 'commander';
import { SABOTAGE } from './sabotage.mjs';
import { runScenario, SETUPS } from './scenario.mjs';

const FULL = { tasks: 2000, kills: 20, durationMs: 80_000 };
const SHORT = { tasks: 300, kills: 4, durationMs: 20_000 };

program
  .name('npm run chaos --')
  .addArgument(new Argument('[setups...]', 'the set-ups to run (default: all)').choices(Object.keys(SETUPS)))
  .option('--seed <seed>', 'decides the tasks and the faults', '1')
  .option('--short', 'fewer tasks and kills, with two set-ups at a time')
  .addOption(
    new Option('--broken <what>', 'breaks this on purpose, so the run must fail').choices(
      Object.keys(SABOTAGE),
    ),
  )
  .parse();
const { seed, short, broken } = program.opts();

// Exiting runs the handlers that end the servers and the agents.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const names = program.args.length > 0 ? program.args : Object.keys(SETUPS);
const table = {};
// A short run is mostly a wait for leases to run out, which two set-ups can do together. With more, a small
// machine is so slow to start a process that the time for a takeover is missed.
while (names.length > 0) await Promise.all(names.splice(0, short ? 2 : 1).map(run));
console.table(table);

async function run(name) {
  const directory = mkdtempSync(join(tmpdir(), `nest-a2a-chaos-${name}-`));
  console.log(`${name}: running with seed ${seed}, in ${directory}`);
  const began = Date.now();
  const { problems, figures } = await runScenario(name, seed, short ? SHORT : FULL, directory, broken);
  for (const [figure, value] of Object.entries({
    ...figures,
    seconds: Math.round((Date.now() - began) / 1000),
  })) {
    (table[figure] ??= {})[name] = value;
  }
  for (const [promise, cases] of problems) {
    console.log(`${name}: BROKEN (${cases.length}): ${promise}`);
    for (const detail of cases.slice(0, 3)) console.log(`  ${detail.slice(0, 700)}`);
  }
  if (problems.size > 0) process.exitCode = 1;
  else {
    console.log(`${name}: every check passed`);
    rmSync(directory, { recursive: true });
  }
}

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { median } from '../load.js';
import { figure, type Row } from '../row.js';

const ROUNDS = 5;

/** In the order of an app's imports. Its DTOs need the validators anyway. */
const GROUPS = {
  nest: ['reflect-metadata', '@nestjs/common', '@nestjs/core', '@nestjs/platform-express'],
  validators: ['class-validator', 'class-transformer'],
  library: ['nest-a2a'],
};

/** Prints the milliseconds of CPU that each group took. */
const PROGRAM = `
  const spent = {};
  for (const [group, packages] of Object.entries(${JSON.stringify(GROUPS)})) {
    const before = process.cpuUsage();
    for (const name of packages) await import(name);
    const { user, system } = process.cpuUsage(before);
    spent[group] = (user + system) / 1000;
  }
  console.log(JSON.stringify(spent));`;

/** What the package adds to the start of a new process. */
export async function importing(): Promise<Row[]> {
  const rounds: Record<keyof typeof GROUPS, number>[] = [];
  while (rounds.length < ROUNDS) {
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', PROGRAM]);
    rounds.push(JSON.parse(stdout) as (typeof rounds)[number]);
  }
  const spent = (group: keyof typeof GROUPS): number => median(rounds.map((round) => round[group]));
  const [nest, library] = [spent('nest'), spent('library')];
  return [
    {
      work: 'Importing the package',
      figures: `${figure(library)} ms of CPU, and Nest with Express ${figure(nest)}`,
      value: library / nest,
      unit: '× Nest',
      target: { atMost: 0.35 },
    },
  ];
}

import { mkdir, writeFile } from 'node:fs/promises';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { dirname } from 'node:path';
import { Command, CommanderError } from 'commander';
import { quote } from '../wire/errors.js';
import { CliError, printable, reasonOf } from './output.js';
import { diff, type Finding } from './diff/diff.js';
import { generate } from './generate/generate.js';
import { readCard, type PublishedAgent, type ReadOptions } from './read-card.js';

const EXIT = { ok: 0, break: 1, error: 2, unknown: 3 };

const LABELS: Record<Finding['verdict'], string> = { break: 'BREAK', unknown: 'CANNOT TELL', added: 'added' };

const NO_BREAK =
  'Nothing breaks in what the cards show. Check for yourself any change to a rule that no schema states, as in ' +
  'custom validators, refinements, transforms and conditions, and to guards or questions.';

/** Runs the `nest-a2a` command and gives its exit code. */
export async function run(args: string[]): Promise<number> {
  let code = EXIT.ok;
  const program = new Command('nest-a2a')
    .description('Tools for the contracts that A2A agents publish.')
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();

  readsCards(program.command('generate'))
    .description("Write TypeScript types and defineSkill contracts for an agent's skills.")
    .argument('<card>', "an agent's URL, its card's URL, or a card file")
    .option('-o, --out <file>', 'the file to write (default: standard output)')
    .action(writeContracts);

  readsCards(program.command('diff'))
    .description('Report the changes between two cards that break callers of the first.')
    .argument('<old>', "what callers know: an agent's URL, its card's URL, or a card file")
    .argument('<new>', 'what replaces it')
    .addHelpText(
      'after',
      '\nExit code: 0 no break that the cards show, 1 a break, 2 bad usage or an unreadable card, 3 cannot tell.',
    )
    .action(async (before: string, after: string, options: ReadOptions) => {
      const old = withSkills(await readCard(before, options), options);
      code = report(diff(old, await readCard(after, options)));
    });

  try {
    await program.parseAsync(args, { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.error;
    // Node's own exit code for a crash is 1, which here would mean a break.
    console.error(`error: ${printable(reasonOf(error))}`);
    return EXIT.error;
  }
}

function readsCards(command: Command): Command {
  return command
    .option('-H, --header <"name: value">', "a header for the card's origin only; repeatable", addHeader)
    .option('--extended', 'read the extended card, which needs credentials')
    .option('--skill <id>', 'only this skill; repeatable', (id, ids?: string[]) => [...(ids ?? []), id]);
}

function addHeader(line: string, headers: ReadOptions['header'] = []): ReadOptions['header'] {
  const [, name = '', value = ''] = /^([^:]*):(.*)$/s.exec(line)?.map((text) => text.trim()) ?? [];
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  } catch {
    // Commander's own error would repeat the argument, and so put a secret in a build log.
    throw new CliError('--header must look like "Authorization: Bearer abc", on one line.');
  }
  return [...headers, [name, value]];
}

function withSkills(agent: PublishedAgent, { skill = [] }: ReadOptions): PublishedAgent {
  const missing = skill.find((wanted) => !agent.skills.some(({ id }) => id === wanted));
  if (missing !== undefined) throw new CliError(`The card lists no skill ${quote(missing)}.`);
  return agent;
}

async function writeContracts(source: string, options: ReadOptions & { out?: string }): Promise<void> {
  const agent = withSkills(await readCard(source, options), options);
  if (agent.skills.length === 0)
    throw new CliError(`${source} lists no skills, so there is nothing to generate.`);
  const code = generate(agent);
  if (!options.out) return void process.stdout.write(code);
  try {
    await mkdir(dirname(options.out), { recursive: true });
    await writeFile(options.out, code);
  } catch (error) {
    throw new CliError(`Cannot write ${options.out}: ${reasonOf(error)}.`);
  }
  const contracts = agent.skills.flatMap(({ versions }) => versions).length;
  console.log(
    printable(`Wrote ${counted(contracts, 'contract')} of ${quote(agent.name)} to ${options.out}.`),
  );
}

function report(findings: Finding[]): number {
  for (const { verdict, where, what } of findings) {
    console.log(printable(`${LABELS[verdict].padEnd(12)} ${where}  ${what}`));
  }
  const count = (wanted: Finding['verdict']): number =>
    findings.filter(({ verdict }) => verdict === wanted).length;
  const [breaks, unknowns] = [count('break'), count('unknown')];
  if (breaks > 0)
    console.log(`${counted(breaks, 'break')}. Publish such changes as a new version of the skill.`);
  if (unknowns > 0) console.log(`${counted(unknowns, 'change')} that you must judge yourself.`);
  if (breaks + unknowns === 0) console.log(NO_BREAK);
  return breaks > 0 ? EXIT.break : unknowns > 0 ? EXIT.unknown : EXIT.ok;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

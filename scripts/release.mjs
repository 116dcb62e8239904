// The first release, built from git history, for checks that run it beside today's code.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

const RELEASE = '3bfd3fd';

/**
 * The release's tree, with its library built in `dist`, under `.cache` of the working directory. It uses
 * today's `node_modules`, and a program that lies in it gets the release when it imports `nest-a2a`.
 */
export async function releaseDirectory() {
  const cache = join(process.cwd(), '.cache');
  const directory = join(cache, `release-${RELEASE}`);
  if (existsSync(directory)) return directory;

  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${directory}-draft-`);
  try {
    const archive = join(draft, 'tree.tar');
    await run('git', ['archive', '--output', archive, RELEASE]).catch((cause) => {
      throw new Error(`Commit ${RELEASE} is not in this clone. Run git fetch --unshallow.`, { cause });
    });
    await run('tar', ['-xf', archive, '-C', draft]);
    rmSync(archive);
    const project = join(draft, 'libs/a2a/tsconfig.lib.json');
    const tsc = 'node_modules/typescript/bin/tsc';
    await run(process.execPath, [tsc, '-p', project, '--noCheck', '--declaration', 'false']);
    renameSync(draft, directory);
  } catch (error) {
    // Another process may have built it meanwhile.
    if (!existsSync(directory)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return directory;
}

// Packs the package, lints the tarball, and installs it as a stranger would, into each project of `check-project.mjs`.
//
//   node scripts/check-package.mjs [checkout] [git]
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import { installEnv } from './install-env.mjs';

const PROJECTS = ['nest-11', 'nest-12-esm', 'nest-12-cjs'];
const { name, version } = JSON.parse(readFileSync('package.json', 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'nest-a2a-package-'));
const env = installEnv(scratch);
const run = (command, ...args) => execFileSync(command, args, { env, stdio: 'inherit' });

/** The arguments of `npm pack`. From git it builds the package as `npm install` would; the checkout is built already. */
const SOURCES = { checkout: ['--ignore-scripts'], git: [`git+${pathToFileURL(resolve('.')).href}`] };

/** The tarball of each source. Those that are the same, byte for byte, are given once. */
function pack(sources) {
  const tarballs = new Map();
  for (const source of sources) {
    const directory = join(scratch, source);
    mkdirSync(directory);
    run('npm', 'pack', `--pack-destination=${directory}`, ...SOURCES[source]);
    const path = join(directory, `${name}-${version}.tgz`);
    const digest = hash('sha256', readFileSync(path));
    tarballs.set(digest, { path, from: [...(tarballs.get(digest)?.from ?? []), source] });
  }
  return [...tarballs.values()];
}

async function lint(path) {
  const tarball = Uint8Array.from(readFileSync(path)).buffer;
  const { messages, pkg } = await publint({ pack: { tarball }, level: 'warning' });
  // publint wants CommonJS types for `require`. But Node gives `require` the ES module, as `checkOneCopy` shows.
  const faults = messages.filter(
    ({ code, args }) => !(code === 'EXPORTS_TYPES_INVALID_FORMAT' && args.condition === 'require'),
  );
  assert.deepEqual(
    faults.map((fault) => formatMessage(fault, pkg)),
    [],
  );
}

/** The projects run side by side, so each one's output is shown at its end. */
function checkProject(project, { path, from }) {
  return new Promise((done) =>
    execFile(
      process.execPath,
      ['scripts/check-project.mjs', project, path],
      { maxBuffer: Infinity },
      (error, stdout, stderr) => {
        const verdict = error ? 'FAILED' : 'it builds, serves, guards and tests';
        console.log(`${stdout}${stderr}${project}, from ${from.join(' and ')}: ${verdict}.`);
        if (error) process.exitCode = 1;
        done();
      },
    ),
  );
}

try {
  for (const tarball of pack(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES))) {
    await lint(tarball.path);
    run(
      'npx',
      'attw',
      tarball.path,
      '--profile=esm-only',
      '--ignore-rules=false-esm',
      '--format=table-flipped',
    );
    await Promise.all(PROJECTS.map((project) => checkProject(project, tarball)));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

// Follows docs/guides/tutorial.md as a reader would, outside the checkout: runs its commands, saves its files, and compares what its calls print.
import assert from 'node:assert/strict';
import { execFileSync, execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installEnv } from './install-env.mjs';
import { allCodeBlocks, pathIn } from './markdown.mjs';
import { freePort } from './services.mjs';
import { untilListening } from './with-app.mjs';

const ID = /[\da-f]{8}-[\da-f-]{27}/g;
const scratch = mkdtempSync(join(tmpdir(), 'nest-a2a-tutorial-'));
/** The id that this run has for each of the page's. */
const ids = new Map();
const env = installEnv(scratch);
let cwd = scratch;
let app;

/** As Ctrl-C does, to the group that `npm start` leads. */
async function stop() {
  if (!app || app.exitCode !== null) return;
  process.kill(-app.pid, 'SIGINT');
  await once(app, 'exit');
  app = undefined;
}

async function run(command) {
  if (command.startsWith('cd ')) cwd = join(cwd, command.slice(3));
  else if (command !== 'npm start') execSync(command, { cwd, env, stdio: 'inherit' });
  else {
    await stop();
    env.PORT = String(await freePort());
    app = spawn('npm', ['start'], { cwd, env, detached: true, stdio: 'inherit' });
    await untilListening(app, `http://127.0.0.1:${env.PORT}`);
  }
}

function call([command, ...lines]) {
  const withIds = (text) => text.replace(ID, (id) => ids.get(id) ?? id);
  const printed = execSync(withIds(command.slice(2)), { cwd, env, encoding: 'utf8' }).trim();
  const shown = lines.join('\n');
  const [theirs] = shown.match(ID);
  if (!ids.has(theirs)) ids.set(theirs, printed.match(ID)?.[0]);
  assert.equal(printed, withIds(shown));
}

try {
  execFileSync('npm', ['pack', '--ignore-scripts', `--pack-destination=${scratch}`], {
    env,
    stdio: 'inherit',
  });
  for (const { language, code } of allCodeBlocks('docs/guides/tutorial.md')) {
    const lines = code.trim().split('\n');
    if (language === 'sh') for (const command of lines) await run(command);
    else if (language === 'console') call(lines);
    else writeFileSync(join(cwd, pathIn(code)), code);
  }
  assert.ok(ids.size > 0, 'The tutorial shows no call.');
  console.log('The tutorial does what it says.');
} finally {
  await stop();
  rmSync(scratch, { recursive: true });
}

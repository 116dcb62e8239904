// Installs a tarball of the package into a project that `nest new` makes, whose configuration it leaves alone.
//
//   node scripts/check-project.mjs <nest-11 | nest-12-esm | nest-12-cjs> <tarball>
//
// NODE_24 names the folder of a `node` of 24.9 or later, if this one is older.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { transformFileSync } from '@swc/core';
import { installEnv } from './install-env.mjs';
import { codeBlocks, fileNameOf } from './markdown.mjs';
import { withApp } from './with-app.mjs';

const { name, exports, peerDependenciesMeta, devDependencies } = JSON.parse(
  readFileSync('package.json', 'utf8'),
);
const scratch = mkdtempSync(join(tmpdir(), 'nest-a2a-project-'));
const env = installEnv(scratch);
const onNode24 = { ...env, PATH: [process.env.NODE_24 ?? [], env.PATH].flat().join(delimiter) };
const run = ({ cwd, env }, command, ...args) => execFileSync(command, args, { cwd, env, stdio: 'inherit' });

const asHere = (...peers) => peers.map((peer) => `${peer}@${devDependencies[peer]}`);
const MCP_AND_S3 = asHere('@modelcontextprotocol/server', '@aws-sdk/client-s3', '@aws-sdk/lib-storage');
// At the checkout's very version, better-sqlite3 need not be compiled.
const SQLITE = `better-sqlite3@${JSON.parse(readFileSync('node_modules/better-sqlite3/package.json', 'utf8')).version}`;
const NEST_12 = ['--no-interactive', '--no-observe', '--skip-skills'];

const PROJECTS = {
  // Jest, which loads only CommonJS. Kysely 0.29 is an ES module.
  'nest-11': {
    nest: 11,
    type: 'cjs',
    flags: ['--strict'],
    env,
    peers: [SQLITE, 'kysely@0.29', ...asHere('ai')],
  },
  // Vitest.
  'nest-12-esm': {
    nest: 12,
    type: 'esm',
    flags: NEST_12,
    env,
    peers: [SQLITE, 'bullmq@5', ...asHere('kysely', 'ai')],
  },
  // Jest, which can load Nest 12 only from Node 24.9 on.
  'nest-12-cjs': {
    nest: 12,
    type: 'cjs',
    flags: [...NEST_12, '--type=cjs'],
    env: onNode24,
    peers: ['better-sqlite3@13', 'kysely@0.29', 'ai@7'],
  },
};

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true }).filter((file) => /\.(ts|json)$/.test(file));

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** A CommonJS project leaves `.js` out of its own imports. */
function addSource({ cwd, type }, file, code) {
  write(join(cwd, 'src/agent', file), type === 'cjs' ? code.replace(/(from '\.[^']*)\.js'/g, "$1'") : code);
}

function addSources(app, isWanted) {
  for (const file of sourcesIn('test/package').filter(isWanted))
    addSource(app, file, readFileSync(join('test/package', file), 'utf8'));
}

const needsPeers = (file) => file.startsWith('integrations');

function createApp(project, tarball) {
  const { nest, type, flags, env } = project;
  const parent = mkdtempSync(join(scratch, `nest-${nest}-${type}-`));
  const skips = ['--skip-git', '--skip-install', '--package-manager=npm'];
  run({ cwd: parent, env }, 'npx', `@nestjs/cli@${nest}`, 'new', 'app', ...skips, ...flags);
  const app = { ...project, cwd: join(parent, 'app') };

  addSources(app, (file) => !needsPeers(file));
  for (const code of codeBlocks('README.md', 'ts')) addSource(app, fileNameOf(code), code);
  // With the agent in the template's module, the template's own e2e test starts it too.
  const module = join(app.cwd, 'src/app.module.ts');
  const [before, after] = readFileSync(module, 'utf8').split('imports: []');
  const root = `./agent/root.module${type === 'esm' ? '.js' : ''}`;
  write(module, `import { RootModule } from '${root}';\n${before}imports: [RootModule]${after}`);

  const framework = ['platform-fastify', 'swagger'].map((part) => `@nestjs/${part}@${nest}`);
  run(app, 'npm', 'install', tarball, 'class-validator', 'class-transformer', ...framework);
  return app;
}

async function checkAgent(origin) {
  const send = async (skillId, part, headers) => {
    const message = { messageId: 'm', role: 'ROLE_USER', parts: [part], metadata: { skillId } };
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } });
    const response = await fetch(`${origin}/a2a`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body,
    });
    return response.ok ? (await response.json()).result.task.artifacts[0].parts[0] : response.status;
  };
  assert.deepEqual((await send('score-lead', { data: { company: 'Acme', estimatedValue: 2e6 } })).data, {
    score: 80,
  });
  for (const [skillId, text] of [
    ['vault', 'unlocked'],
    ['scoped', 'open'],
  ]) {
    assert.equal(await send(skillId, { text: 'hi' }), 403);
    assert.deepEqual(await send(skillId, { text: 'hi' }, { 'x-key': 'open' }), { text });
  }
  for (const path of ['/.well-known/agent-card.json', '/a2a/console', '/a2a/console/console.js']) {
    assert.equal((await fetch(origin + path)).status, 200, path);
  }
}

/** As `nest build --builder swc` would, into `swc/`. */
function compileWithSwc({ cwd, type }) {
  const jsc = {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
  };
  const module = { type: type === 'cjs' ? 'commonjs' : 'es6' };
  const folder = join(cwd, 'src/agent/routes');
  for (const file of sourcesIn(folder).filter((file) => !file.endsWith('.spec.ts'))) {
    const { code } = transformFileSync(join(folder, file), { jsc, module });
    write(join(cwd, 'swc', file.replace(/ts$/, 'js')), code);
  }
}

/** However a program loads the package, it has one of each class, or else it stops. */
function checkOneCopy({ cwd, env }) {
  const node = (code) =>
    spawnSync('node', ['--input-type=commonjs', '-e', code], { cwd, env, encoding: 'utf8' });
  const both = node(
    `import('${name}').then(({ A2aTasks }) => console.log(A2aTasks === require('${name}').A2aTasks))`,
  );
  assert.equal(both.stdout, 'true\n', both.stderr);
  const twin = `./node_modules/${name}/${exports['./client'].require}`;
  assert.match(node(`require('${name}'); require('${twin}')`).stderr, /^Error: nest-a2a is loaded twice/m);
}

async function checkCore(app) {
  const optional = Object.keys(peerDependenciesMeta).filter((peer) =>
    existsSync(join(app.cwd, 'node_modules', peer)),
  );
  assert.deepEqual(optional, [], 'The core has to load with no optional peer.');
  run(app, 'npm', 'test');
  run(app, 'npm', 'run', 'test:e2e');
  run(app, 'npm', 'run', 'build', '--', '--config=src/agent/swagger-plugin.json');
  await withApp('dist/agent/main.js', app, checkAgent);
  run(app, 'node', 'dist/agent/routes/main.js', '--swagger-plugin');
  compileWithSwc(app);
  run(app, 'node', 'swc/main.js');
  checkOneCopy(app);
  assert.match(
    execFileSync('npx', [name, '--help'], { cwd: app.cwd, env: app.env, encoding: 'utf8' }),
    /generate/,
  );
}

function checkIntegrations(app) {
  run(app, 'npm', 'install', ...app.peers, ...MCP_AND_S3);
  addSources(app, needsPeers);
  run(app, 'npm', 'test', '--', 'integrations');
  run(app, 'npm', 'run', 'build');
  run(app, 'node', 'dist/agent/integrations/main.js');
}

/** An app may have another BullMQ for its own queues. Only the cluster refuses that. */
function checkOtherBullmq({ cwd, env }) {
  const args = ['--input-type=module', '-e', `import '${name}/bullmq'`];
  const { stderr } = spawnSync('node', args, { cwd, env, encoding: 'utf8' });
  assert.match(stderr, /^Error: nest-a2a\/bullmq needs bullmq 6\.9, and 5\./m);
}

/** `ai` 7 is an ES module, which the app itself imports. docs/guides/testing.md gives Nest 11's Jest two ways to load it. */
function checkAi7(project) {
  const app = { ...project, env: onNode24 };
  run(app, 'npm', 'install', 'ai@7', 'better-sqlite3@13');
  const commands = codeBlocks('docs/guides/testing.md', 'sh').flatMap((code) => code.match(/^[^#\n].*/gm));
  assert.equal(commands.length, 2);
  for (const command of commands) run(app, 'sh', '-c', command);
}

try {
  const [project, tarball] = process.argv.slice(2);
  const app = createApp(PROJECTS[project], resolve(tarball));
  await checkCore(app);
  checkIntegrations(app);
  if (app.peers.includes('bullmq@5')) checkOtherBullmq(app);
  if (app.nest === 11) checkAi7(app);
} finally {
  rmSync(scratch, { recursive: true });
}

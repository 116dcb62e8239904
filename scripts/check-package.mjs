// Installs the package as a stranger would, outside the checkout, and builds the README's app with it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { codeBlocks, fileNameOf } from './markdown.mjs';
import { withApp } from './with-app.mjs';

const { name, version, peerDependenciesMeta, devDependencies } = JSON.parse(
  readFileSync('package.json', 'utf8'),
);
const scratch = mkdtempSync(join(tmpdir(), 'nest-a2a-package-'));
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, stdio: 'inherit' });
const install = (cwd, ...packages) =>
  run(cwd, 'npm', 'install', '--loglevel=error', '--no-audit', '--no-fund', ...packages);

const APPS = [
  { nest: 12, type: 'module', typescript: '6.0' },
  { nest: 11, type: 'commonjs', typescript: '5.9' },
];
/** The arguments of `npm pack`. From git it builds the package as `npm install` would; the checkout is built already. */
const SOURCES = { checkout: ['--ignore-scripts'], git: [`git+${pathToFileURL(resolve('.')).href}`] };
const INTEGRATION_PEERS = [
  'ai',
  '@modelcontextprotocol/server',
  '@aws-sdk/client-s3',
  '@aws-sdk/lib-storage',
];

/** The tarball of each source. Those that are the same, byte for byte, are given once. */
function pack(sources) {
  const tarballs = new Map();
  for (const source of sources) {
    const directory = join(scratch, source);
    mkdirSync(directory);
    run('.', 'npm', 'pack', '--loglevel=error', `--pack-destination=${directory}`, ...SOURCES[source]);
    const path = join(directory, `${name}-${version}.tgz`);
    const digest = hash('sha256', readFileSync(path));
    tarballs.set(digest, { path, from: [...(tarballs.get(digest)?.from ?? []), source] });
  }
  return [...tarballs.values()];
}

function createApp({ nest, type, typescript }, tarball) {
  const app = mkdtempSync(join(scratch, `nest-${nest}-`));
  cpSync('test/package', join(app, 'src'), {
    recursive: true,
    filter: (path) => basename(path) !== 'integrations',
  });
  for (const code of codeBlocks('README.md', 'ts')) writeFileSync(join(app, 'src', fileNameOf(code)), code);
  writeFileSync(
    join(app, 'jest.config.mjs'),
    codeBlocks('docs/testing.md', 'js').find((code) => code.includes('jest.config')),
  );
  writeFileSync(join(app, 'package.json'), JSON.stringify({ private: true, type }));
  const decorators = { experimentalDecorators: true, emitDecoratorMetadata: true, isolatedModules: true };
  const output = { module: 'nodenext', target: 'ES2023', rootDir: 'src', outDir: 'dist' };
  const compilerOptions = {
    ...decorators,
    ...output,
    strict: true,
    skipLibCheck: true,
    types: ['node', 'jest'],
  };
  writeFileSync(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const framework = ['core', 'common', 'platform-express', 'platform-fastify', 'swagger', 'testing'].map(
    (part) => `@nestjs/${part}@${nest}`,
  );
  const tools = [
    `typescript@${typescript}`,
    '@types/node@20',
    '@types/jest',
    'jest',
    '@swc/core',
    '@swc/jest',
  ];
  install(
    app,
    ...framework,
    'reflect-metadata',
    'rxjs',
    ...tools,
    tarball,
    'class-validator',
    'class-transformer',
  );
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

async function checkCore(app) {
  const optional = Object.keys(peerDependenciesMeta).filter((peer) =>
    existsSync(join(app, 'node_modules', peer)),
  );
  assert.deepEqual(optional, [], 'The core has to load with no optional peer.');
  run(app, 'npx', 'tsc');
  await withApp('dist/main.js', { cwd: app }, checkAgent);
  run(app, 'node', 'src/compile.cjs');
  run(app, 'node', 'dist/routes/main.js');
  run(app, 'npx', 'jest');
  assert.match(execFileSync('npx', [name, '--help'], { cwd: app, encoding: 'utf8' }), /generate/);
}

function checkIntegrations(app) {
  install(app, ...INTEGRATION_PEERS.map((peer) => `${peer}@${devDependencies[peer]}`));
  rmSync(join(app, 'src'), { recursive: true });
  cpSync('test/package/integrations', join(app, 'src'), { recursive: true });
  run(app, 'npx', 'tsc');
  run(app, 'node', 'dist/main.js');
}

try {
  for (const { path, from } of pack(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES))) {
    run('.', 'npx', 'publint', '--strict', path);
    run('.', 'npx', 'attw', path, '--profile=esm-only', '--format=table-flipped');
    for (const setup of APPS) {
      const app = createApp(setup, path);
      await checkCore(app);
      checkIntegrations(app);
      console.log(
        `Nest ${setup.nest} (${setup.type}), from ${from.join(' and ')}: it builds, serves, guards and tests.`,
      );
    }
  }
} finally {
  rmSync(scratch, { recursive: true });
}

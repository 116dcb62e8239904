// Runs the tests with the oldest versions that peerDependencies allows, in a temporary copy of the checkout.
//
//   node scripts/check-lower-bounds.mjs [--peers pg,kysely] [--keep] [patterns of test files]
import { execFileSync, spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';

/** What the tests use beside a peer, in versions that go with the peer's lower bound. */
const COMPANIONS = {
  '@nestjs/core': (version) => ({
    ...sameVersion(['platform-express', 'testing', 'microservices'], version),
    // The first Fastify adapters of Nest 11 cannot `use` a middleware before the app is initialised.
    ...sameVersion(['platform-fastify', 'jwt', 'passport', 'swagger', 'terminus'], `^${parseInt(version)}`),
    '@nestjs/mapped-types': '^2',
  }),
  '@langchain/core': () => ({
    langchain: '1.6.0',
    '@langchain/anthropic': '1.0.0',
    '@langchain/google-genai': '1.0.0',
    '@langchain/openai': '1.0.0',
    '@langchain/langgraph-checkpoint': '1.2.2',
  }),
};

/** Test files, and tests, that need more than a peer's oldest version and its companions have, each with what that is. */
const NEED_NEWER = {
  '@langchain/core': {
    files: { 'test/langgraph/providers.spec.ts': "today's provider classes and middleware" },
  },
  '@nestjs/core': {
    files: { 'test/contracts/schema-serializer.spec.ts': 'StandardSchemaSerializerInterceptor' },
    tests: {
      'middleware under a global prefix that excludes': "forRoutes('{*path}') as a wildcard, from 11.0.6",
      'on fastify (gives what REST gives|has met every outcome)':
        "Fastify's FileInterceptor, for one of the routes",
      'on fastify serves only the controller':
        'a Fastify adapter that does not answer another host with a 500',
      'warns of app.use on a path': 'a testing module that tells when it has its adapter',
      'can be mapped and overridden': 'a Swagger in which an override drops the inherited `required`',
    },
  },
};

const SUITES = { test: 'jest.config.js', 'test:services': 'jest.services.config.js' };

function sameVersion(nestPackages, version) {
  return Object.fromEntries(nestPackages.map((name) => [`@nestjs/${name}`, version]));
}

const { values, positionals: patterns } = parseArgs({
  allowPositionals: true,
  options: { peers: { type: 'string' }, keep: { type: 'boolean' } },
});
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const peers = values.peers?.split(',') ?? Object.keys(manifest.peerDependencies);
const bounds = peers.map((peer) => {
  // A range lists its alternatives from the oldest up.
  const version = manifest.peerDependencies[peer]?.match(/\d+\.\d+\.\d+/)?.[0];
  if (!version) throw new Error(`"${peer}" has no lower bound in the peerDependencies of package.json.`);
  Object.assign(manifest.devDependencies, COMPANIONS[peer]?.(version), { [peer]: version });
  return [peer, version];
});

const copy = mkdtempSync(join(tmpdir(), 'nest-a2a-lower-bounds-'));
const passes = (command, ...args) => spawnSync(command, args, { cwd: copy, stdio: 'inherit' }).status === 0;

function mustPass(...command) {
  if (!passes(...command)) throw new Error(`${command.join(' ')} failed.`);
}

function hasTests(config) {
  const list = ['jest', '--config', config, '--listTests', ...patterns];
  return execFileSync('npx', list, { cwd: copy, encoding: 'utf8' }).trim() !== '';
}

function copyCheckout() {
  const files = execFileSync('git', ['ls-files', '-z'], { encoding: 'utf8' }).split('\0');
  for (const file of files.filter(existsSync)) cpSync(file, join(copy, file));
  writeFileSync(
    join(copy, 'package.json'),
    JSON.stringify({ ...manifest, scripts: { ...manifest.scripts, prepare: '' } }),
  );
  mkdirSync(join(copy, '.cache'));
  if (existsSync('.cache/seaweedfs'))
    symlinkSync(resolve('.cache/seaweedfs'), join(copy, '.cache/seaweedfs'));
}

try {
  copyCheckout();
  // Some tools of the tests ask for newer peers than the library does.
  mustPass('npm', 'install', '--legacy-peer-deps', '--no-audit', '--no-fund', '--loglevel=error');
  for (const [peer, version] of bounds) {
    const installed = JSON.parse(
      readFileSync(join(copy, 'node_modules', peer, 'package.json'), 'utf8'),
    ).version;
    if (installed !== version) throw new Error(`npm installed ${peer} ${installed}, not ${version}.`);
    console.log(`${peer} ${version}`);
  }
  const leftOut = (kind) => Object.assign({}, ...peers.map((peer) => NEED_NEWER[peer]?.[kind]));
  const [files, tests] = [leftOut('files'), leftOut('tests')];
  for (const file of Object.keys(files)) rmSync(join(copy, file));
  const names = Object.keys(tests).join('|');
  const filter = names ? [`--testNamePattern=^(?!.*(${names}))`] : [];
  console.log('Left out, for what they need:', { ...files, ...tests });
  // Users get the library built against today's types, so only its behaviour is at stake.
  mustPass('npm', 'run', 'build:lib');
  mustPass('npm', 'run', 'build:console');
  const scripts = Object.keys(SUITES).filter((script) => hasTests(SUITES[script]));
  if (scripts.length === 0) throw new Error(`No test file matches ${patterns.join(' or ')}.`);
  const failed = scripts.filter((script) => !passes('npm', 'run', script, '--', ...filter, ...patterns));
  console.log(
    failed.length > 0 ? `On the lower bounds, ${failed.join(' and ')} failed.` : 'The lower bounds hold.',
  );
  process.exitCode = failed.length > 0 ? 1 : 0;
} finally {
  if (values.keep) console.log(`The copy is in ${copy}.`);
  else rmSync(copy, { recursive: true });
}

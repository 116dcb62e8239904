import { availableParallelism } from 'node:os';

// The workers inherit these. They keep every core busy, so V8 collects garbage seldom, and with no helper threads.
process.execArgv.push('--single-threaded-gc', '--max-semi-space-size=64');
// Likewise for esbuild, which is written in Go.
process.env.GOGC ??= '400';

/** Packages that ship only ES modules, which Jest needs compiled to CommonJS. */
const esmPackages = [
  '@nestjs',
  'jose',
  'devalue',
  'path-to-regexp',
  'cookie',
  'kysely',
  'p-retry',
  'is-network-error',
  'uuid',
  'encoding-sniffer',
  '@exodus',
];

const swc = (fields) => [
  '@swc/jest',
  {
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true, decoratorMetadata: true, ...fields },
    },
  },
];

export default {
  testEnvironment: '<rootDir>/test/support/jest-environment.cjs',
  roots: ['<rootDir>/libs/a2a', '<rootDir>/src', '<rootDir>/test'],
  testRegex: '\\.spec\\.ts$',
  testPathIgnorePatterns: ['<rootDir>/test/services/', '<rootDir>/test/package/'],
  testTimeout: 60_000,
  // Most tests wait for sockets or processes, so Jest's default of one core less leaves a small machine idle.
  maxWorkers: availableParallelism() + 3,
  runtime: '<rootDir>/test/support/jest-runtime.cjs',
  testSequencer: '<rootDir>/test/support/jest-sequencer.cjs',
  setupFiles: ['<rootDir>/test/support/jest-setup.ts'],
  transform: {
    // As tsconfig.json has it. The tests' own classes are compiled the other way, as in many apps.
    '/src/.*(?<!\\.spec)\\.ts$': swc({ useDefineForClassFields: true }),
    '\\.(ts|m?js)$': swc({ useDefineForClassFields: false }),
  },
  transformIgnorePatterns: [
    `/node_modules/(?!(.*/node_modules/)?(${esmPackages.join('|')})/)`,
    '/dist/console/',
  ],
  moduleNameMapper: {
    '^nest-a2a$': '<rootDir>/libs/a2a/src/index.ts',
    '^nest-a2a/(sqlite|postgres|s3)$': '<rootDir>/libs/a2a/src/stores/$1/index.ts',
    '^nest-a2a/(ai|langgraph)$': '<rootDir>/libs/a2a/src/models/$1/index.ts',
    '^nest-a2a/(grpc|mcp)$': '<rootDir>/libs/a2a/src/server/$1/index.ts',
    '^nest-a2a/bullmq$': '<rootDir>/libs/a2a/src/cluster/index.ts',
    '^nest-a2a/(.+)$': '<rootDir>/libs/a2a/src/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.ts', '$1.js'],
  },
};

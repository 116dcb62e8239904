import base from './jest.config.js';
import { releaseDirectory } from './scripts/release.mjs';

const release = await releaseDirectory();

/** These test the insides of the release, and not its API. */
const INTERNAL = ['layers', 'contract-laws'];

/** The release's own tests and sample, from git history, against today's library. */
export default {
  ...base,
  roots: [`${release}/test`, `${release}/src`],
  testPathIgnorePatterns: [
    '/test/services/',
    '/test/package/',
    ...INTERNAL.map((name) => `/${name}.spec.ts`),
  ],
  moduleNameMapper: {
    '/memory-store\\.js$': '<rootDir>/test/release/memory-store.ts',
    '^\\.[./]*/libs/(.*)\\.js$': '<rootDir>/libs/$1.ts',
    ...base.moduleNameMapper,
  },
};

import base from './jest.config.js';

/** The tests that need Postgres, Redis or Chromium. */
export default {
  ...base,
  roots: ['<rootDir>/test/services'],
  testPathIgnorePatterns: [],
  testTimeout: 180_000,
  maxWorkers: '50%',
};

import { availableParallelism } from 'node:os';
import base from './jest.config.js';

/** The tests that need Postgres, Redis or Chromium. */
export default {
  ...base,
  roots: ['<rootDir>/test/services'],
  testPathIgnorePatterns: [],
  testTimeout: 180_000,
  // These start servers and browsers of their own, and mostly wait for them.
  maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
};

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore } from 'nest-a2a';
import { sqliteStore } from 'nest-a2a/sqlite';
import { checkChanges, checkCrashes, checkRetries } from '../support/programs/index.js';

jest.setTimeout(240_000);

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-programs-'));
afterAll(() => rmSync(directory, { recursive: true }));

describe('a generated program', () => {
  it.concurrent.each([
    ['memory', () => memoryStore(), 40],
    ['SQLite', () => sqliteStore({ path: join(directory, 'tasks.db') }), 10],
  ])('ends as it would have wherever its process dies, on the %s store', async (_, store, numRuns) => {
    const { faults, crashed } = await checkCrashes(store(), { seed: numRuns, numRuns });
    expect(faults).toEqual([]);
    expect(crashed).toBeGreaterThan(0.8);
  });

  it.concurrent('that an outage has failed ends as it would have once it is retried', async () => {
    const { faults, retried } = await checkRetries(memoryStore(), { seed: 1, numRuns: 40 });
    expect(faults).toEqual([]);
    expect(retried).toBe(1);
  });

  it.concurrent(
    'whose code changes ends as it would have, or is stuck with no effect until that is taken back',
    async () => {
      const { faults, stuck } = await checkChanges(memoryStore(), { seed: 1, numRuns: 25 });
      expect(faults).toEqual([]);
      expect(stuck).toBeGreaterThan(0.1);
    },
  );
});

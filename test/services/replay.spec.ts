import { execFileSync } from 'node:child_process';
import { postgresStore } from 'nest-a2a/postgres';
import { postgresProgram } from '../../scripts/services.mjs';
import { describeFormat1Branches } from '../support/dumps/format-1-branches.js';
import { checkCrashes } from '../support/programs/index.js';
import { newDatabase } from './servers.js';

describe('format 1 on Postgres', () => {
  describeFormat1Branches('postgres-branches.sql', async (input) => {
    const connectionString = await newDatabase();
    execFileSync(postgresProgram('psql'), ['-Xq', '--set=ON_ERROR_STOP=1', connectionString], { input });
    return postgresStore({ connectionString });
  });
});

it('ends a generated program as it would have, wherever its process dies, on Postgres', async () => {
  const store = postgresStore({ connectionString: await newDatabase() });
  const { faults, crashed } = await checkCrashes(store, { seed: 16, numRuns: 10 });
  expect(faults).toEqual([]);
  expect(crashed).toBeGreaterThan(0.8);
}, 240_000);

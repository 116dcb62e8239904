import { execFileSync } from 'node:child_process';
import { bullmq } from 'nest-a2a/bullmq';
import { postgresStore } from 'nest-a2a/postgres';
import { advanceTime } from 'nest-a2a/testing';
import { postgresProgram } from '../../scripts/services.mjs';
import { describeFormat1Branches } from '../support/dumps/format-1-branches.js';
import { DAY, startHandlerApp } from '../support/handler-app.js';
import { checkCrashes } from '../support/programs/index.js';
import { newDatabase, serviceUrl, uniqueName } from './servers.js';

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

it('has advanceTime wait for the runs of a queued skill', async () => {
  const store = postgresStore({ connectionString: await newDatabase() });
  const cluster = bullmq({ redis: serviceUrl('TEST_REDIS_URL'), namespace: uniqueName() });
  const [app, debit] = [await startHandlerApp({ store, cluster }, { queue: true }), jest.fn()];
  await app.launch(async (task) => {
    for (;;) await task.sleep('month', 30 * DAY).then(() => task.step('debit', debit));
  });
  await advanceTime(app.app, 95 * DAY).finally(() => app.close());
  expect(debit).toHaveBeenCalledTimes(3);
});

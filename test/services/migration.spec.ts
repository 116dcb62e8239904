import { execFileSync } from 'node:child_process';
import { postgresStore } from 'nest-a2a/postgres';
import { postgresProgram } from '../../scripts/services.mjs';
import { describeMigration } from '../support/migration.js';
import { newDatabase, runSql } from './servers.js';

describeMigration('postgres', async (input) => {
  const place = await newDatabase();
  execFileSync(postgresProgram('psql'), ['-Xq', '--set=ON_ERROR_STOP=1', place], { input });
  const store = postgresStore({ connectionString: place, timeoutMs: 20_000 });
  return { place, store, run: (sql) => runSql(place, sql) };
});

import { execFileSync } from 'node:child_process';
import { postgresStore } from 'nest-a2a/postgres';
import { postgresProgram } from '../../scripts/services.mjs';
import { describeErase } from '../support/erase.js';
import { newDatabase } from './servers.js';

describeErase(async () => {
  const connectionString = await newDatabase();
  return {
    store: postgresStore({ connectionString, timeoutMs: 20_000 }),
    dump: () => String(execFileSync(postgresProgram('pg_dump'), ['--data-only', connectionString])),
  };
});

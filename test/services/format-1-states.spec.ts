import { execFileSync } from 'node:child_process';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { postgresStore } from 'nest-a2a/postgres';
import { postgresProgram } from '../../scripts/services.mjs';
import { describeFormat1States } from '../support/format-1-states.js';
import { newDatabase } from './servers.js';

describeFormat1States('postgres', async (input) => {
  const connectionString = await newDatabase();
  execFileSync(postgresProgram('psql'), ['-Xq', '--set=ON_ERROR_STOP=1', connectionString], { input });
  const checkpointer = PostgresSaver.fromConnString(connectionString);
  return { store: postgresStore({ connectionString }), checkpointer, close: () => checkpointer.end() };
});

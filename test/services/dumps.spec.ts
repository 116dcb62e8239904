import { execFileSync } from 'node:child_process';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { postgresStore } from 'nest-a2a/postgres';
import { postgresProgram } from '../../scripts/services.mjs';
import { describeBankStates } from '../support/dumps/bank-states.js';
import { describeReceiptsStates } from '../support/dumps/receipts-states.js';
import { describeDoubtsStates } from '../support/dumps/doubts-states.js';
import { describeFamiliesStates } from '../support/dumps/families-states.js';
import type { Restore } from '../support/dumps/restore.js';
import { describeSecretsStates } from '../support/dumps/secrets-states.js';
import { describeShopStates } from '../support/dumps/shop-states.js';
import { describeToolsStates } from '../support/dumps/tools-states.js';
import { newDatabase } from './servers.js';

const restore: Restore = async (input) => {
  const connectionString = await newDatabase();
  execFileSync(postgresProgram('psql'), ['-Xq', '--set=ON_ERROR_STOP=1', connectionString], { input });
  const checkpointer = PostgresSaver.fromConnString(connectionString);
  return { store: postgresStore({ connectionString }), checkpointer, close: () => checkpointer.end() };
};

describeShopStates(1, 'postgres', restore);
describeShopStates(2, 'postgres', restore);
describeBankStates('postgres', restore);
describeDoubtsStates('postgres', restore);
describeReceiptsStates('postgres', restore);
describeFamiliesStates('postgres', restore);
describeToolsStates('postgres', restore);
describeSecretsStates('postgres', restore);

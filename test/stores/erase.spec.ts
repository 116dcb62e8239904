import { join } from 'node:path';
import { sqliteStore } from 'nest-a2a/sqlite';
import { describeErase } from '../support/erase.js';

// The file and its WAL are in the folder, all of which the tests read.
describeErase(async (directory) => ({
  store: sqliteStore({ path: join(directory, 'tasks.db') }),
  dump: () => '',
}));

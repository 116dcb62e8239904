import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'nest-a2a/sqlite';
import { describeFormat1States } from '../support/format-1-states.js';

describeFormat1States('sqlite', async (sql) => {
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
  const path = join(directory, 'tasks.db');
  new Sqlite(path).exec(sql).close();
  const checkpointer = SqliteSaver.fromConnString(path);
  function close(): void {
    checkpointer.db.close();
    rmSync(directory, { recursive: true });
  }
  return { store: sqliteStore({ path }), checkpointer, close };
});

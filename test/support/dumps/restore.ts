import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'nest-a2a/sqlite';
import type { World } from './shop.js';

/** Loads a dump into a new database. */
export type Restore = (sql: string) => Promise<Pick<World, 'store' | 'checkpointer'> & { close(): unknown }>;

export const fixture = (format: number, name: string) =>
  readFileSync(join(__dirname, `../../fixtures/format-${format}`, name), 'utf8');

export const restoreSqlite: Restore = async (sql) => {
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
  const path = join(directory, 'tasks.db');
  new Sqlite(path).exec(sql).close();
  const checkpointer = SqliteSaver.fromConnString(path);
  function close(): void {
    checkpointer.db.close();
    rmSync(directory, { recursive: true });
  }
  return { store: sqliteStore({ path }), checkpointer, close };
};

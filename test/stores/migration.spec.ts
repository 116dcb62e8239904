import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'nest-a2a/sqlite';
import { describeMigration } from '../support/migration.js';

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
afterAll(() => rmSync(directory, { recursive: true }));

describeMigration('sqlite', async (dump) => {
  const path = join(mkdtempSync(join(directory, 'db-')), 'tasks.db');
  async function run(sql: string): Promise<unknown[]> {
    const sqlite = new Sqlite(path);
    const rows = sql.startsWith('SELECT') ? sqlite.prepare(sql).all() : (sqlite.exec(sql), []);
    sqlite.close();
    return rows;
  }
  await run(dump);
  return { place: path, store: sqliteStore({ path }), run };
});

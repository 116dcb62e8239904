import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'nest-a2a/sqlite';
import { describeFormat1Branches } from '../support/dumps/format-1-branches.js';

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
let files = 0;
afterAll(() => rmSync(directory, { recursive: true }));

describeFormat1Branches('sqlite-branches.sql', async (sql) => {
  const path = join(directory, `${files++}.db`);
  new Sqlite(path).exec(sql).close();
  return sqliteStore({ path });
});

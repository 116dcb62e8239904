import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';
import { describeBesideRelease } from '../support/released-store.js';
import { newDatabase, uniqueName } from './servers.js';

describe('postgresStore', () => {
  describeBesideRelease('postgres', async () => ({ connectionString: await newDatabase() }), postgresStore);
});

describe('sqliteStore', () => {
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  describeBesideRelease('sqlite', () => ({ path: join(directory, uniqueName()) }), sqliteStore);
});

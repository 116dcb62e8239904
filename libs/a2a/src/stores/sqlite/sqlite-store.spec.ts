import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import type { TaskStore } from '../../tasks/store.js';
import { describeTaskStore } from '../../testing/describe-task-store.js';
import { append, creating, headOf, taskId } from '../../testing/store-suite/fixtures.js';
import { sqliteStore, type SqliteStoreOptions } from './index.js';

const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-'));
let files = 0;
const newPath = (): string => join(directory, `${files++}`, 'tasks.db');
const opened: TaskStore[] = [];

async function open(options: SqliteStoreOptions): Promise<TaskStore> {
  const store = sqliteStore(options);
  opened.push(store);
  await store.open({ onEvicted() {} });
  return store;
}

function withFile<T>(path: string, work: (sqlite: Sqlite.Database) => T): T {
  const sqlite = new Sqlite(path);
  try {
    return work(sqlite);
  } finally {
    sqlite.close();
  }
}

afterEach(() => Promise.all(opened.splice(0).map((store) => store.close())));
afterAll(() => rmSync(directory, { recursive: true }));

describeTaskStore(() => sqliteStore({ path: newPath() }));

describe('sqliteStore', () => {
  it('makes the schema in schema.sql (UPDATE_SCHEMA=1 rewrites that)', async () => {
    const path = newPath();
    await open({ path });
    const statements = withFile(path, (sqlite) =>
      sqlite
        .prepare('SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY tbl_name, rowid')
        .pluck()
        .all(),
    );
    const dump = `${statements.join(';\n\n')};\n`;
    if (process.env.UPDATE_SCHEMA) writeFileSync(join(__dirname, 'schema.sql'), dump);
    expect(dump).toBe(readFileSync(join(__dirname, 'schema.sql'), 'utf8'));
  });

  it('creates a file that only its owner can read', async () => {
    const path = newPath();
    await open({ path });
    expect([path, `${path}-wal`].map((file) => statSync(file).mode & 0o077)).toEqual([0, 0]);
  });

  it('keeps tasks apart by table prefix, and over a close', async () => {
    const path = newPath();
    const first = await open({ path, fsync: true });
    await append(first, creating(1));
    await first.close();
    await expect(first.heads([taskId(1)])).rejects.toThrow('is not open');
    expect(await (await open({ path, tablePrefix: 'other_' })).heads([taskId(1)])).toEqual([]);
    expect(await (await open({ path })).heads([taskId(1)])).toEqual([headOf(1)]);
  });

  it('refuses a database from a newer version', async () => {
    const path = newPath();
    await open({ path });
    withFile(path, (sqlite) => sqlite.exec('INSERT INTO a2a_migrations VALUES (99)'));
    await expect(open({ path })).rejects.toThrow(/storage format 99.*Upgrade nest-a2a/);
  });

  it('names a file that is no database, and leaves it as it was', async () => {
    const path = join(directory, 'notes.txt');
    writeFileSync(path, 'Some notes.\n'.repeat(100));
    await expect(open({ path })).rejects.toThrow(`cannot open ${path}: file is not a database`);
    expect(readFileSync(path, 'utf8')).toBe('Some notes.\n'.repeat(100));
  });

  it('refuses a table prefix that is not a plain name', () => {
    expect(() => sqliteStore({ path: newPath(), tablePrefix: 'a; b' })).toThrow('tablePrefix "a; b"');
  });

  it('asks the drive itself to flush, by default', async () => {
    const pragma = jest.spyOn(Sqlite.prototype, 'pragma');
    await open({ path: newPath() });
    const connection = pragma.mock.contexts[0] as Sqlite.Database;
    pragma.mockRestore();
    expect(connection.pragma('synchronous', { simple: true })).toBe(2);
    expect(connection.pragma('fullfsync', { simple: true })).toBe(1);
  });

  it('needs no write lock to find that no alarm is due', async () => {
    const path = newPath();
    const store = await open({ path });
    await append(store, creating(1, {}, { alarmAt: 10 }));
    const other = new Sqlite(path).exec('BEGIN IMMEDIATE');
    expect(await store.takeAlarms(['sales'], 9, 20, 5).finally(() => other.close())).toEqual([]);
  });

  it('rejects writes while another connection holds the lock, and then carries on', async () => {
    const path = newPath();
    const store = await open({ path });
    const other = new Sqlite(path).exec('BEGIN IMMEDIATE');
    await expect(append(store, creating(1))).rejects.toMatchObject({ code: 'SQLITE_BUSY' });
    other.close();
    expect(await append(store, creating(1))).toEqual([1]);
  });
});

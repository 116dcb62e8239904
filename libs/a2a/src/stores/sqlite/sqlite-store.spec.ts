import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open as openFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as tick } from 'node:timers/promises';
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

  describe('with a slow disk', () => {
    /** Holds each fsync until the test ends it. */
    async function slowDisk() {
      const file = await openFile(__filename);
      await file.close();
      const syncs: { resolve(): void; reject(error: Error): void }[] = [];
      jest
        .spyOn(Object.getPrototypeOf(file), 'datasync')
        .mockImplementation(() => new Promise<void>((resolve, reject) => syncs.push({ resolve, reject })));
      return syncs;
    }
    afterEach(() => jest.restoreAllMocks());

    it('tells neither the writer nor a reader of a write before it is on the disk', async () => {
      const store = await open({ path: newPath() });
      const syncs = await slowDisk();
      const heard: string[] = [];
      const write = (n: number) => append(store, creating(n)).then(() => heard.push(`wrote ${n}`));
      const all = [write(1), store.heads([taskId(1)]).then(() => heard.push('read 1'))];
      await tick();
      all.push(write(2), write(3));
      await tick();
      expect([heard, syncs.length]).toEqual([[], 1]);

      syncs[0]!.resolve();
      await tick();
      expect([heard.toSorted(), syncs.length]).toEqual([['read 1', 'wrote 1'], 2]);
      syncs[1]!.resolve();
      await Promise.all(all);
      expect([heard.length, syncs.length]).toEqual([4, 2]);
    });

    it('waits for it at every kind of write, and at no read', async () => {
      const store = await open({ path: newPath() });
      await append(store, creating(1, {}, { alarmAt: 10 }));
      const syncs = await slowDisk();
      await store.heads([taskId(1)]);
      for (const [n, write] of [
        () => store.takeAlarms(['sales'], 11, 20, 5),
        () => store.setAlarm({ id: taskId(1), version: 1 }, 30),
        () => store.remove([taskId(1)]),
      ].entries()) {
        const writing = write();
        await tick();
        await tick();
        expect(syncs).toHaveLength(n + 1);
        syncs[n]!.resolve();
        await writing;
      }
    });

    it('acknowledges nothing more once the disk has refused a write', async () => {
      const store = await open({ path: newPath() });
      const syncs = await slowDisk();
      const first = append(store, creating(1));
      await tick();
      syncs[0]!.reject(new Error('EIO'));
      await expect(first).rejects.toThrow('The disk has refused a write: EIO');
      await expect(append(store, creating(2))).rejects.toThrow('restart the app');
    });
  });

  it('asks the drive itself to flush at a checkpoint, by default', async () => {
    const pragma = jest.spyOn(Sqlite.prototype, 'pragma');
    await open({ path: newPath() });
    const connection = pragma.mock.contexts[0] as Sqlite.Database;
    pragma.mockRestore();
    expect(connection.pragma('synchronous', { simple: true })).toBe(1);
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

import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import Sqlite from 'better-sqlite3';
import { isBehind, runMigrations, selectFormat } from '../sql/migrations.js';
import { MIGRATIONS } from './migrations.js';
import { WalSync } from './wal-sync.js';

/** Listings differ in their filters, so there is no fixed set of statements. */
const CACHED_STATEMENTS = 500;

/** An open, migrated database file. */
export class Connection {
  private readonly sqlite: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;
  private wal: WalSync | undefined;

  /** Waits for as long as another process holds the file, since that one may be migrating it. */
  static async open(path: string, prefix: string, fsync: boolean): Promise<Connection> {
    for (let tries = 1; ; tries++) {
      let connection: Connection | undefined;
      try {
        connection = new Connection(path, fsync);
        await connection.migrate(prefix);
        const [{ file }] = connection.sqlite.pragma('database_list') as [{ file: string }];
        if (fsync && file) connection.wal = await WalSync.open(file);
        // A migration, or a process that was killed, may have left commits that are not on the disk yet.
        connection.wal?.committed();
        return await connection.whenStored(connection);
      } catch (error) {
        // Closing rolls back whatever is unfinished.
        await connection?.close();
        if (!(error as { code?: string }).code?.startsWith('SQLITE_BUSY')) throw error;
        if (tries === 2) new Logger('A2aStore').log(`Waiting for another process to let go of ${path}.`);
        await pause(100);
      }
    }
  }

  private constructor(path: string, fsync: boolean) {
    if (path !== ':memory:' && !existsSync(path)) {
      mkdirSync(dirname(path), { recursive: true });
      // The file will hold callers' data and webhook credentials.
      writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    }
    // Waiting for another connection's lock blocks the event loop, so the wait is short.
    this.sqlite = new Sqlite(path, { timeout: 1500 });
    try {
      this.sqlite.pragma('journal_mode = WAL');
      this.sqlite.pragma('synchronous = NORMAL');
      // On macOS a plain fsync leaves the data in the drive's cache.
      this.sqlite.pragma(`fullfsync = ${fsync ? 'ON' : 'OFF'}`);
      this.sqlite.pragma('foreign_keys = ON');
      // A checkpoint waits for the disk, and writes each page once however often it changed.
      this.sqlite.pragma('wal_autocheckpoint = 8000');
      this.sqlite.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
      this.transaction = this.sqlite.transaction((work) => work());
    } catch (error) {
      this.sqlite.close();
      throw error;
    }
  }

  prepare<Row = unknown>(text: string): Sqlite.Statement<unknown[], Row> {
    let statement = this.statements.get(text);
    if (!statement) {
      if (this.statements.size >= CACHED_STATEMENTS) this.statements.clear();
      this.statements.set(text, (statement = this.sqlite.prepare(text)));
    }
    return statement as Sqlite.Statement<unknown[], Row>;
  }

  /** Runs `work` in a transaction that holds the write lock from its start. */
  write<Result>(work: () => Result): Result {
    const result = this.transaction.immediate(work) as Result;
    this.wal?.committed();
    return result;
  }

  /** Gives what was written or read once it is on the disk, so that nobody hears of what a power cut could undo. */
  async whenStored<Result>(result: Result): Promise<Result> {
    await this.wal?.synced;
    return result;
  }

  async close(): Promise<void> {
    this.sqlite.close();
    await this.wal?.close();
  }

  /** Deleted rows stay in free pages, in the gaps of others and in the WAL. Only writing the file anew clears all three. */
  overwrite(): void {
    this.sqlite.exec('VACUUM');
    const [{ busy }] = this.sqlite.pragma('wal_checkpoint(TRUNCATE)') as [{ busy: number }];
    if (busy) throw new Error('Another connection is reading the file, so its WAL could not be emptied.');
  }

  async migrate(prefix: string): Promise<void> {
    const { sqlite } = this;
    if (sqlite.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(`${prefix}migrations`)) {
      if (!isBehind(MIGRATIONS, prefix, sqlite.prepare(selectFormat(prefix)).pluck().get() as number)) return;
    }
    sqlite.exec('BEGIN IMMEDIATE');
    await runMigrations(MIGRATIONS, {
      prefix,
      script: async (text) => sqlite.exec(text),
      rows: async <Row>(text: string, parameter?: string) =>
        rowsOf(sqlite.prepare<unknown[], Row>(text), parameter === undefined ? [] : { 1: parameter }),
    });
    sqlite.exec('COMMIT');
  }
}

/** Runs a statement, whether or not it gives rows. */
export function rowsOf<Row>(statement: Sqlite.Statement<unknown[], Row>, parameters: object): Row[] {
  if (statement.reader) return statement.all(parameters);
  statement.run(parameters);
  return [];
}

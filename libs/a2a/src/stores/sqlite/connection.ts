import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { createMigrationsTable, pendingMigrations, selectFormat } from '../sql/migrations.js';
import { additions, MIGRATIONS } from './migrations.js';

/** Listings differ in their filters, so there is no fixed set of statements. */
const CACHED_STATEMENTS = 500;

/** An open, migrated database file. */
export class Connection {
  private readonly sqlite: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;

  constructor(path: string, prefix: string, fsync: boolean) {
    if (path !== ':memory:' && !existsSync(path)) {
      mkdirSync(dirname(path), { recursive: true });
      // The file will hold callers' data and webhook credentials.
      writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    }
    // Waiting for another connection's lock blocks the event loop, so the wait is short.
    this.sqlite = new Sqlite(path, { timeout: 1500 });
    try {
      this.sqlite.pragma('journal_mode = WAL');
      this.sqlite.pragma(`synchronous = ${fsync ? 'FULL' : 'NORMAL'}`);
      // On macOS a plain fsync leaves the data in the drive's cache.
      this.sqlite.pragma(`fullfsync = ${fsync ? 'ON' : 'OFF'}`);
      this.sqlite.pragma('foreign_keys = ON');
      // A checkpoint waits for the disk, and writes each page once however often it changed.
      this.sqlite.pragma('wal_autocheckpoint = 8000');
      this.sqlite.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
      this.transaction = this.sqlite.transaction((work) => work());
      this.write(() => this.migrate(prefix));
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
    return this.transaction.immediate(work) as Result;
  }

  close(): void {
    this.sqlite.close();
  }

  private migrate(prefix: string): void {
    this.sqlite.exec(createMigrationsTable(prefix));
    const { format } = this.prepare<{ format: number }>(selectFormat(prefix)).get()!;
    for (const script of pendingMigrations(MIGRATIONS, prefix, format)) this.sqlite.exec(script);
    const added = this.prepare(`SELECT 1 FROM pragma_table_info('${prefix}tasks') WHERE name = 'alarm_at'`);
    if (!added.get()) this.sqlite.exec(additions(prefix));
  }
}

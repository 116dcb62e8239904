import { sql, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, type CompiledQuery } from 'kysely';
import { checkKnown } from '../../platform/settings/known-options.js';
import type { TaskStore } from '../../tasks/store.js';
import { builderFor } from '../sql/database.js';
import { sqlStore } from '../sql/sql-store.js';
import { checkedPrefix, type TaskRow } from '../sql/tables.js';
import { Connection, rowsOf } from './connection.js';
import { writerOn, type Writer } from './writer.js';

/** The options of `sqliteStore`. */
export interface SqliteStoreOptions {
  /** The database file, on a local disk. It is created, with its folder, if it is missing. */
  path: string;
  /** Starts the name of every table, so that they can share the app's database. The default is `a2a_`. */
  tablePrefix?: string;
  /**
   * Waits for the disk at every commit, so that a power cut loses nothing. Default: `true`. Without it a killed
   * process still loses nothing, but a power cut can undo writes that callers were told of.
   */
  fsync?: boolean;
}

/**
 * Keeps tasks in a SQLite file, for an app that runs as one process. Needs `better-sqlite3` and `kysely`.
 *
 * @example
 * ```ts
 * A2aModule.forRoot({ agents, store: sqliteStore({ path: 'data/tasks.db' }) })
 * ```
 */
export function sqliteStore(options: SqliteStoreOptions): TaskStore {
  checkKnown(options, { path: true, tablePrefix: true, fsync: true }, 'sqliteStore');
  const { path, fsync = true } = options;
  if (!path) throw new Error("sqliteStore needs a path, such as sqliteStore({ path: '.data/tasks.db' }).");
  const prefix = checkedPrefix('sqliteStore', options.tablePrefix);
  let current: { connection: Connection; writer: Writer } | undefined;

  async function using<Result>(work: (connection: Connection, writer: Writer) => Result): Promise<Result> {
    if (!current) throw new Error(`The SQLite store at ${path} is not open.`);
    return current.connection.whenStored(work(current.connection, current.writer));
  }

  return sqlStore({
    prefix,
    locksRows: false,
    build: builderFor({
      createAdapter: () => new SqliteAdapter(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    }),
    oneOf: (value, list) => sql`${value} in (select value from json_each(${JSON.stringify(list)}))`,
    contains: (text, part) => sql`instr(${text}, ${part}) > 0`,
    overwrite: () => using((connection) => connection.overwrite()),
    assignedTasks: () => sql.raw(`${prefix}assignees cross join ${prefix}heads as t`),
    tasksBy(index) {
      const source = sql<TaskRow>`${sql.raw(`${prefix}heads`)}`;
      return source.as<'t'>(sql.raw(index ? `t indexed by ${prefix}tasks_${index}` : 't'));
    },
    async open() {
      if (current) return;
      try {
        const connection = await Connection.open(path, prefix, fsync);
        current = { connection, writer: writerOn(connection, prefix) };
      } catch (cause) {
        throw new Error(`sqliteStore cannot open ${path}: ${(cause as Error).message}`, { cause });
      }
    },
    async close() {
      const closing = current?.connection.close();
      current = undefined;
      await closing;
    },
    run: <Row>(query: CompiledQuery<Row>) =>
      using((connection) => {
        const statement = connection.prepare<Row>(query.sql);
        const run = (): Row[] => rowsOf(statement, query.parameters);
        return statement.readonly ? run() : connection.write(run);
      }),
    append: (writes) => using((connection, writer) => connection.write(() => writer.append(writes))),
    setAlarms: (alarms) => using((connection, writer) => connection.write(() => writer.setAlarms(alarms))),
    takeAlarms: (...asked) => using((_, writer) => writer.takeAlarms(...asked)),
    saveWebhook: (webhook) =>
      using((connection, writer) => connection.write(() => writer.saveWebhook(webhook))),
  });
}

import {
  DummyDriver,
  Kysely,
  type AliasedExpression,
  type CompiledQuery,
  type Dialect,
  type Expression,
  type SqlBool,
} from 'kysely';
import type { WriteResult } from '../../tasks/store.js';
import type { NewWebhookRow, RowWrite } from './rows.js';
import type { SizedLogRow, Tables, TaskRow } from './tables.js';

export type TaskIndex =
  `by_${'agent' | 'caller' | 'context' | 'tenant' | 'answerer' | 'tenant_inbox' | 'attention' | 'tenant_needs' | 'due_time'}`;

/** Cheaper ways to the two reads that nearly every call makes. Ids are as columns hold them. */
export interface Shortcuts {
  task(id: string): Promise<TaskRow | undefined>;
  /** All of the log's rows that follow this version, or `undefined` if they are many or large. */
  endOfLog(from: { id: string; after: number }): Promise<SizedLogRow[] | undefined>;
}

export interface AlarmRow {
  id: string;
  version: number;
  at: number | null;
}

/** What differs between SQLite and Postgres. The queries in this folder are written against it. */
export interface Database {
  readonly prefix: string;
  /** Builds queries, and cannot run them. */
  readonly build: Kysely<Tables>;
  /** Whether concurrent statements lock rows, which they must then do in the order of their ids. */
  readonly locksRows: boolean;
  readonly shortcuts?: Shortcuts;
  open(): Promise<void>;
  close(): Promise<void>;
  /** Runs one statement as a transaction of its own. */
  run<Row>(query: CompiledQuery<Row>): Promise<Row[]>;
  append(writes: RowWrite[]): Promise<WriteResult[]>;
  saveWebhook(webhook: NewWebhookRow): Promise<void>;
  /** As `TaskStore.takeAlarms`, with the arguments as columns hold them, and `except` as `SHARE_SQL` gives it. */
  takeAlarms(
    agentIds: string[],
    now: number,
    until: number,
    limit: number,
    except: string[],
  ): Promise<TaskRow[]>;
  /** As `TaskStore.setAlarm` for each, in one transaction. Gives those that it has set. */
  setAlarms(alarms: AlarmRow[]): Promise<AlarmRow[]>;
  /** `value IN (…)` with one parameter, however long the list is. */
  oneOf(value: Expression<unknown>, list: string[]): Expression<SqlBool>;
  /** Whether `part` occurs in `text`, with no wildcards. */
  contains(text: Expression<unknown>, part: string): Expression<SqlBool>;
  /** Clears the files of what deleted rows have left in them, where the files are the store's own. */
  overwrite?(): Promise<void>;
  /** The table of heads as `t`, read through this index where the planner has no statistics to choose by. */
  tasksBy(index?: TaskIndex): AliasedExpression<TaskRow, 't'>;
  /** The rows of `assignees`, each with its task as `t`. Only those in `range` are wanted, and in this `order`. */
  assignedTasks(range: Expression<unknown>, order: Expression<unknown>): Expression<unknown>;
}

/** A query builder for a dialect, without its driver: each store has its own rules for connections. */
export function builderFor(dialect: Omit<Dialect, 'createDriver'>): Kysely<Tables> {
  return new Kysely({ dialect: { ...dialect, createDriver: () => new DummyDriver() } });
}

/** A table's real name, typed as the name that `Tables` knows it by. */
export function table<Name extends keyof Tables>(db: Database, name: Name): Name {
  return `${db.prefix}${name}` as Name;
}

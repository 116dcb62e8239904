import { Logger } from '@nestjs/common';

/** What a migration runs on: one transaction, which holds the lock. */
export interface Session {
  prefix: string;
  /** Runs several statements. */
  script: (text: string) => Promise<unknown>;
  /** Runs one statement, with `$1` for its parameter. */
  rows<Row>(text: string, parameter?: string): Promise<Row[]>;
}

/** Brings the tables from one format to the next. The tables that a released one makes never change. */
export type Migration = (session: Session) => Promise<unknown>;

/** Whether tables in `format` have yet to be migrated. One that this version does not know is refused. */
export function isBehind(all: Migration[], prefix: string, format: number): boolean {
  if (format <= all.length) return format < all.length;
  throw new Error(
    `The ${prefix}* tables are in storage format ${format}, but this version of nest-a2a knows formats ` +
      `up to ${all.length}. Upgrade nest-a2a, or use another database or tablePrefix.`,
  );
}

/** Runs and records those that are still needed, now that no other process can. */
export async function runMigrations(all: Migration[], session: Session): Promise<void> {
  const { prefix } = session;
  await session.script(`CREATE TABLE IF NOT EXISTS ${prefix}migrations (format integer PRIMARY KEY)`);
  const { format } = (await session.rows<{ format: number }>(selectFormat(prefix)))[0]!;
  if (!isBehind(all, prefix, format)) return;
  if (format > 0) new Logger('A2aStore').log(`Moving the ${prefix}* tables to storage format ${all.length}.`);
  for (let done = format; done < all.length; done++) {
    await all[done]!(session);
    await session.script(`INSERT INTO ${prefix}migrations VALUES (${done + 1})`);
  }
}

export function selectFormat(prefix: string): string {
  return `SELECT coalesce(max(format), 0) AS format FROM ${prefix}migrations`;
}

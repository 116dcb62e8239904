/**
 * The SQL that brings a database from one format to the next. A released one is never edited.
 *
 * A process refuses a format that it does not know. So what an older process can safely overlook is an
 * addition instead: it is recorded nowhere, and a store finds out at start-up whether it is there.
 */
export type Migration = (prefix: string) => string;

/** The scripts that a database in `format` still needs, each of which records itself. */
export function pendingMigrations(all: Migration[], prefix: string, format: number): string[] {
  if (format > all.length) {
    throw new Error(
      `The ${prefix}* tables are in storage format ${format}, but this version of nest-a2a knows formats ` +
        `up to ${all.length}. Upgrade nest-a2a, or use another database or tablePrefix.`,
    );
  }
  return all
    .map((migration, index) => `${migration(prefix)}\nINSERT INTO ${prefix}migrations VALUES (${index + 1});`)
    .slice(format);
}

export function createMigrationsTable(prefix: string): string {
  return `CREATE TABLE IF NOT EXISTS ${prefix}migrations (format integer PRIMARY KEY)`;
}

export function selectFormat(prefix: string): string {
  return `SELECT coalesce(max(format), 0) AS format FROM ${prefix}migrations`;
}

import { sql } from 'kysely';
import { table, type Database } from './database.js';
import type { SizedLogRow } from './tables.js';
import { escapeText } from './text.js';

const ROWS_AT_ONCE = 500;

export async function readLog(
  db: Database,
  taskId: string,
  after: number,
  maxBytes: number,
): Promise<string[]> {
  const wanted = Math.max(1, Math.min(Math.ceil(maxBytes), 2 ** 30));
  const id = escapeText(taskId);
  const end = db.shortcuts && (await db.shortcuts.endOfLog({ id, after }));
  const found: string[] = [];
  let length = 0;
  for (let more = true; more;) {
    const budget = wanted - length;
    const rows = end ?? (await nextRows(db, id, after + found.length, budget));
    let bytes = 0;
    for (const row of rows) {
      bytes += row.bytes;
      const entries = row.entries.split('\n');
      const unread = row.version - after - found.length;
      for (const entry of entries.slice(-unread)) {
        found.push(entry);
        length += entry.length;
        if (length >= wanted) return found;
      }
    }
    // Rows hold line breaks, and entries that were skipped, so the budget can run out early.
    more = !end && (rows.length === ROWS_AT_ONCE || bytes >= budget);
  }
  return found;
}

/** Sizes come first, since both databases know a text's size without loading it. */
function nextRows(db: Database, taskId: string, after: number, budget: number): Promise<SizedLogRow[]> {
  const log = sql.table(table(db, 'log'));
  const query = sql<SizedLogRow>`
    select version, bytes,
      (select entries from ${log} where task_id = ${taskId} and version = sized.version) as entries
    from (
      select version, bytes, sum(bytes) over (order by version) - bytes as bytes_before
      from (
        select version, octet_length(entries) as bytes from ${log}
        where task_id = ${taskId} and version > ${after} order by version limit ${sql.lit(ROWS_AT_ONCE)}
      ) as following
    ) as sized
    where bytes_before < ${budget} order by version`;
  return db.run(query.compile(db.build));
}

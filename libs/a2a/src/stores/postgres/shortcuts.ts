import { gathered } from '../../tasks/gathering.js';
import type { Shortcuts } from '../sql/database.js';
import type { SizedLogRow, TaskRow } from '../sql/tables.js';
import type { Connections } from './connections.js';

/** What counts as the short end of a log. */
const SHORT = { rows: 32, bytes: 64 * 1024 };

/** Postgres spends more on receiving and planning a small read than on running it, so such reads share a statement. */
export function shortcuts(opened: () => Connections, prefix: string): Shortcuts {
  const selectTasks = `SELECT * FROM ${prefix}heads WHERE id = ANY ($1::text[])`;
  const selectEnds = `
    SELECT ask::integer, version, bytes,
      CASE WHEN count(*) OVER log <= ${SHORT.rows} AND sum(bytes) OVER log <= ${SHORT.bytes} THEN entries END AS entries
    FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY AS asks (id, after, ask), LATERAL (
      SELECT version, entries, octet_length(entries) AS bytes FROM ${prefix}log
      WHERE task_id = id AND version > after ORDER BY version LIMIT ${SHORT.rows + 1}
    ) AS following WINDOW log AS (PARTITION BY ask) ORDER BY ask, version`;

  return {
    task: gathered(async (ids) => {
      const rows = await opened().read<TaskRow>(selectTasks, [ids]);
      const byId = new Map(rows.map((row) => [row.id, row]));
      return ids.map((id) => byId.get(id));
    }),
    endOfLog: gathered(async (asks) => {
      const values = [asks.map(({ id }) => id), asks.map(({ after }) => after)];
      const ends = asks.map((): SizedLogRow[] | undefined => []);
      for (const row of await opened().read<SizedLogRow & { ask: number }>(selectEnds, values)) {
        if (row.entries === null) ends[row.ask - 1] = undefined;
        else ends[row.ask - 1]?.push(row);
      }
      return ends;
    }),
  };
}

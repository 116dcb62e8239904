import type { Owner } from '../../tasks/caller.js';
import { shareOf } from '../../tasks/shares.js';
import type { TaskHead } from '../../tasks/store.js';
import { rowsOf, table, type Database } from './database.js';
import { toHead, toTime } from './rows.js';
import { escapeText, toKeyed } from './text.js';

/** What `shareOf` gives for a row's keys, as SQL. */
export const SHARE_SQL = `coalesce('t' || tenant_key, 'c' || caller_key, '')`;

const keyOf = (text: string | null): string | null => (text === null ? null : toKeyed(text).key);

export async function takeAlarms(
  db: Database,
  agentIds: string[],
  now: number,
  until: number,
  limit: number,
  except: readonly Owner[] = [],
): Promise<TaskHead[]> {
  const agents = [...new Set(agentIds)].map(escapeText);
  const shares = except.map(({ tenant, callerId }) =>
    shareOf({ tenant: keyOf(tenant), callerId: keyOf(callerId) }),
  );
  return (await db.takeAlarms(agents, toTime(now), toTime(until), limit, shares)).map(toHead);
}

export async function setAlarm(
  db: Database,
  task: Pick<TaskHead, 'id' | 'version'>,
  at: number | null,
): Promise<boolean> {
  const query = db.build
    .updateTable(table(db, 'heads'))
    .set({ alarm_at: at === null ? null : toTime(at) })
    .where('id', '=', escapeText(task.id))
    .where('version', '=', task.version)
    .returning('id');
  return (await rowsOf(db, query)).length > 0;
}

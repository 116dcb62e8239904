import type { Owner } from '../../tasks/caller.js';
import { gathered } from '../../tasks/gathering.js';
import { shareOf } from '../../tasks/shares.js';
import type { TaskHead, TaskStore } from '../../tasks/store.js';
import type { AlarmRow, Database } from './database.js';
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

/** The alarms that are set in one tick share a transaction, or each of a page of tasks would wait for the disk. */
export function alarmSetter(db: Database): TaskStore['setAlarm'] {
  const nameOf = ({ id, version }: Omit<AlarmRow, 'at'>): string => `${version} ${id}`;
  const set = gathered(async (alarms: AlarmRow[]) => {
    const latest = new Map(alarms.map((alarm) => [nameOf(alarm), alarm]));
    const changed = new Set((await db.setAlarms([...latest.values()])).map(nameOf));
    return alarms.map((alarm) => changed.has(nameOf(alarm)));
  });
  return ({ id, version }, at) => set({ id: escapeText(id), version, at: at === null ? null : toTime(at) });
}

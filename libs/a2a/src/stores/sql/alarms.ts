import type { TaskHead } from '../../tasks/store.js';
import { rowsOf, table, type Database } from './database.js';
import { toHead, toTime } from './rows.js';
import { escapeText } from './text.js';

export async function takeAlarms(
  db: Database,
  agentIds: string[],
  now: number,
  until: number,
  limit: number,
): Promise<TaskHead[]> {
  const agents = [...new Set(agentIds)].map(escapeText);
  return (await db.takeAlarms(agents, toTime(now), toTime(until), limit)).map(toHead);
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

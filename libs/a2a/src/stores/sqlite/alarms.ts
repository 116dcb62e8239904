import { SHARE_SQL } from '../sql/alarms.js';
import type { AlarmRow } from '../sql/database.js';
import type { TaskRow } from '../sql/tables.js';
import type { Connection } from './connection.js';

export function takeAlarms(
  connection: Connection,
  prefix: string,
  agentIds: string[],
  now: number,
  until: number,
  limit: number,
  except: string[],
): TaskRow[] {
  const earliest = connection.prepare<TaskRow>(`
    SELECT * FROM ${prefix}heads INDEXED BY ${prefix}tasks_by_alarm
    WHERE agent_id = ? AND alarm_at <= ? AND ${SHARE_SQL} NOT IN (SELECT value FROM json_each(?))
    ORDER BY alarm_at LIMIT ?`);
  const shares = JSON.stringify(except);
  // Mostly nothing is due, and finding that out needs no write lock.
  if (!agentIds.some((agentId) => earliest.get(agentId, now, shares, 1))) return [];

  const move = connection.prepare(`UPDATE ${prefix}heads SET alarm_at = ? WHERE id = ?`);
  return connection.write(() => {
    const rows = agentIds
      .flatMap((agentId) => earliest.all(agentId, now, shares, limit))
      .sort((a, b) => Number(a.alarm_at) - Number(b.alarm_at))
      .slice(0, limit);
    for (const { id } of rows) move.run(until, id);
    return rows;
  });
}

export function setAlarms(connection: Connection, prefix: string, alarms: AlarmRow[]): AlarmRow[] {
  const set = connection.prepare(`UPDATE ${prefix}heads SET alarm_at = ? WHERE id = ? AND version = ?`);
  return connection.write(() => alarms.filter(({ id, version, at }) => set.run(at, id, version).changes > 0));
}

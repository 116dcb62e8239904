import { SHARE_SQL } from '../sql/alarms.js';
import type { AlarmRow } from '../sql/database.js';
import type { TaskRow } from '../sql/tables.js';
import type { Connections } from './connections.js';

/** The index is in order of time only within an agent, hence a page for each. With nothing due, nothing is locked or written. */
export function takeAlarms(
  connections: Connections,
  prefix: string,
  ...asked: [agentIds: string[], now: number, until: number, limit: number, except: string[]]
): Promise<TaskRow[]> {
  const text = `
    WITH due AS MATERIALIZED (
      SELECT page.* FROM unnest($1::text[]) AS agent, LATERAL (
        SELECT * FROM ${prefix}heads WHERE agent_id = agent AND alarm_at <= $2
          AND ${SHARE_SQL} NOT IN (SELECT unnest($5::text[]))
        ORDER BY alarm_at LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
      ) AS page ORDER BY alarm_at LIMIT $4
    ), moved AS (
      UPDATE ${prefix}heads SET alarm_at = $3 WHERE id = ANY (ARRAY(SELECT id FROM due))
    )
    SELECT * FROM due ORDER BY alarm_at`;
  return connections.write(text, asked);
}

/** It locks the rows in the order of their ids, as every statement does that waits for several. */
export function setAlarms(connections: Connections, prefix: string, alarms: AlarmRow[]): Promise<AlarmRow[]> {
  const text = `
    UPDATE ${prefix}heads AS t SET alarm_at = asked.at
    FROM unnest($1::text[], $2::integer[], $3::bigint[]) AS asked (id, version, at)
    WHERE t.id = asked.id AND t.version = asked.version
      AND t.id = ANY (ARRAY(SELECT id FROM ${prefix}heads WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE))
    RETURNING asked.*`;
  const columns = (['id', 'version', 'at'] as const).map((name) => alarms.map((alarm) => alarm[name]));
  return connections.write(text, columns);
}

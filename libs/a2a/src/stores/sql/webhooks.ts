import { sql } from 'kysely';
import type { StoredWebhook, WebhookProgress } from '../../tasks/store.js';
import { rowsOf, table, type Database } from './database.js';
import { toProgressColumns, toTime, toWebhook } from './rows.js';
import { escapeText, toKeyed } from './text.js';

export async function readWebhooks(db: Database, taskId: string): Promise<StoredWebhook[]> {
  const query = db.build
    .selectFrom(table(db, 'webhooks'))
    .selectAll()
    .where('task_id', '=', escapeText(taskId));
  return (await rowsOf(db, query)).map(toWebhook);
}

export async function advanceWebhook(
  db: Database,
  from: Pick<StoredWebhook, 'taskId' | 'id' | 'lease'>,
  to: WebhookProgress,
): Promise<boolean> {
  const query = db.build
    .updateTable(table(db, 'webhooks'))
    .set(toProgressColumns(to))
    .where('task_id', '=', escapeText(from.taskId))
    .where('id_key', '=', toKeyed(from.id).key)
    .where('lease', '=', escapeText(from.lease))
    .returning('task_id');
  return (await rowsOf(db, query)).length > 0;
}

export async function deleteWebhook(db: Database, taskId: string, id: string): Promise<void> {
  const query = db.build
    .deleteFrom(table(db, 'webhooks'))
    .where('task_id', '=', escapeText(taskId))
    .where('id_key', '=', toKeyed(id).key);
  await rowsOf(db, query);
}

export async function overdueWebhooks(
  db: Database,
  agentIds: string[],
  now: number,
  limit: number,
): Promise<StoredWebhook[]> {
  const agentId = sql`(select agent_id from ${sql.table(table(db, 'heads'))} where id = task_id)`;
  const query = db.build
    .selectFrom(table(db, 'webhooks'))
    .selectAll()
    .whereRef('delivered_version', '<', 'task_version')
    .where('due_at', '<=', toTime(now))
    .where(db.oneOf(agentId, agentIds.map(escapeText)))
    .orderBy('due_at')
    .limit(limit);
  return (await rowsOf(db, query)).map(toWebhook);
}

import { sql, type SelectQueryBuilder } from 'kysely';
import type { TaskHead } from '../../tasks/store.js';
import { rowsOf, table, type Database } from './database.js';
import { toHead, toTime } from './rows.js';
import type { Tables } from './tables.js';
import { escapeText } from './text.js';

export async function readHeads(db: Database, taskIds: string[]): Promise<TaskHead[]> {
  if (db.shortcuts && taskIds.length === 1) {
    const row = await db.shortcuts.task(escapeText(taskIds[0]!));
    return row ? [toHead(row)] : [];
  }
  return (await rowsOf(db, withIds(db, taskIds).selectAll())).map(toHead);
}

export async function overdueTasks(
  db: Database,
  agentIds: string[],
  now: number,
  limit: number,
): Promise<TaskHead[]> {
  const query = db.build
    .selectFrom(db.tasksBy('by_due_time'))
    .selectAll()
    .where('due_at', '<=', toTime(now))
    .where(db.oneOf(sql.ref('agent_id'), agentIds.map(escapeText)))
    .orderBy('due_at')
    .limit(limit);
  return (await rowsOf(db, query)).map(toHead);
}

export async function renewLeases(
  db: Database,
  leases: Pick<TaskHead, 'id' | 'lease'>[],
  dueAt: number,
): Promise<void> {
  // Escaped text holds no line break, so each pair is one unambiguous string.
  const pairs = leases.map(
    ({ id, lease }) => escapeText(id) + (lease === null ? '' : `\n${escapeText(lease)}`),
  );
  const held = locked(
    db,
    leases.map(({ id }) => id),
  )
    .where('state', 'in', ['submitted', 'working'])
    .where(db.oneOf(sql`id || coalesce(${'\n'} || lease, '')`, pairs));
  const update = db.build.updateTable(table(db, 'heads')).set({ due_at: toTime(dueAt) });
  await rowsOf(db, update.where('id', 'in', held));
}

/** The schema takes a task's other rows along, and lowers its owner's count. */
export async function removeTasks(db: Database, taskIds: string[]): Promise<void> {
  await rowsOf(db, db.build.deleteFrom(table(db, 'heads')).where('id', 'in', locked(db, taskIds)));
}

function withIds(db: Database, taskIds: string[]): SelectQueryBuilder<Tables, 'heads', object> {
  return db.build.selectFrom(table(db, 'heads')).where(db.oneOf(sql.ref('id'), taskIds.map(escapeText)));
}

function locked(db: Database, taskIds: string[]): SelectQueryBuilder<Tables, 'heads', { id: string }> {
  const ids = withIds(db, taskIds).select('id');
  return db.locksRows ? ids.orderBy('id').forUpdate() : ids;
}

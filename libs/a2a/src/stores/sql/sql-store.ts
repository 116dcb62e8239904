import { sql, type Compilable } from 'kysely';
import { gathered } from '../../tasks/gathering.js';
import { shareOf } from '../../tasks/shares.js';
import type { TaskStore } from '../../tasks/store.js';
import { table, type AlarmRow, type Database } from './database.js';
import { countTasks, listTasks } from './list-tasks.js';
import { readLog } from './read-log.js';
import { toHead, toProgressColumns, toRowWrite, toTime, toWebhook, toWebhookRow } from './rows.js';
import { escapeText, keyOf, toKeyed, unescapeText } from './text.js';

export function sqlStore(db: Database): TaskStore {
  const { build } = db;
  const heads = table(db, 'heads');
  const webhooks = table(db, 'webhooks');
  const rowsOf = <Row>(query: Compilable<Row>): Promise<Row[]> => db.run(query.compile());

  function withIds(taskIds: string[]) {
    return build.selectFrom(heads).where(db.oneOf(sql.ref('id'), taskIds.map(escapeText)));
  }

  function locked(taskIds: string[]) {
    const ids = withIds(taskIds).select('id');
    return db.locksRows ? ids.orderBy('id').forUpdate() : ids;
  }

  // The alarms that are set in one tick share a transaction, or each of a page of tasks would wait for the disk.
  const setAlarm = gathered(async (alarms: AlarmRow[]) => {
    const nameOf = ({ id, version }: AlarmRow): string => `${version} ${id}`;
    const latest = new Map(alarms.map((alarm) => [nameOf(alarm), alarm]));
    const changed = new Set((await db.setAlarms([...latest.values()])).map(nameOf));
    return alarms.map((alarm) => changed.has(nameOf(alarm)));
  });

  return {
    open: () => db.open(),
    close: () => db.close(),
    append: async (writes) => db.append(writes.map(toRowWrite)),
    read: (taskId, after, maxBytes) => readLog(db, taskId, after, maxBytes),
    list: (filter, page) => listTasks(db, filter, page),
    count: (filter) => countTasks(db, filter),

    async heads(taskIds) {
      if (db.shortcuts && taskIds.length === 1) {
        const row = await db.shortcuts.task(escapeText(taskIds[0]!));
        return row ? [toHead(row)] : [];
      }
      return (await rowsOf(withIds(taskIds).selectAll())).map(toHead);
    },

    async findMessage(messageKey) {
      const query = build
        .selectFrom(table(db, 'log'))
        .select('task_id')
        .where('message_key', '=', escapeText(messageKey));
      const [row] = await rowsOf(query);
      return row && unescapeText(row.task_id);
    },

    /** The schema takes a task's other rows along, and lowers its owner's count. */
    async remove(taskIds, options) {
      await rowsOf(build.deleteFrom(heads).where('id', 'in', locked(taskIds)));
      if (options?.overwrite) await db.overwrite?.();
    },

    async renew(leases, dueAt) {
      // Escaped text holds no line break, so each pair is one unambiguous string.
      const pairs = leases.map(
        ({ id, lease }) => escapeText(id) + (lease === null ? '' : `\n${escapeText(lease)}`),
      );
      const held = locked(leases.map(({ id }) => id))
        .where('state', 'in', ['submitted', 'working'])
        .where(db.oneOf(sql`id || coalesce(${'\n'} || lease, '')`, pairs));
      const update = build.updateTable(heads).set({ due_at: toTime(dueAt) });
      await rowsOf(update.where('id', 'in', held));
    },

    async overdue(agentIds, now, limit) {
      const query = build
        .selectFrom(db.tasksBy('by_due_time'))
        .selectAll()
        .where('due_at', '<=', toTime(now))
        .where(db.oneOf(sql.ref('agent_id'), agentIds.map(escapeText)))
        .orderBy('due_at')
        .limit(limit);
      return (await rowsOf(query)).map(toHead);
    },

    async takeAlarms(agentIds, now, until, limit, except = []) {
      const agents = [...new Set(agentIds)].map(escapeText);
      const shares = except.map(({ tenant, callerId }) =>
        shareOf({ tenant: keyOf(tenant), callerId: keyOf(callerId) }),
      );
      return (await db.takeAlarms(agents, toTime(now), toTime(until), limit, shares)).map(toHead);
    },

    setAlarm: ({ id, version }, at) =>
      setAlarm({ id: escapeText(id), version, at: at === null ? null : toTime(at) }),

    async webhooks(taskId) {
      const query = build.selectFrom(webhooks).selectAll().where('task_id', '=', escapeText(taskId));
      return (await rowsOf(query)).map(toWebhook);
    },

    saveWebhook: async (webhook) => db.saveWebhook(toWebhookRow(webhook)),

    async advanceWebhook(from, to) {
      const query = build
        .updateTable(webhooks)
        .set(toProgressColumns(to))
        .where('task_id', '=', escapeText(from.taskId))
        .where('id_key', '=', toKeyed(from.id).key)
        .where('lease', '=', escapeText(from.lease))
        .returning('task_id');
      return (await rowsOf(query)).length > 0;
    },

    async deleteWebhook(taskId, id) {
      await rowsOf(
        build
          .deleteFrom(webhooks)
          .where('task_id', '=', escapeText(taskId))
          .where('id_key', '=', toKeyed(id).key),
      );
    },

    async overdueWebhooks(agentIds, now, limit) {
      const agentId = sql`(select agent_id from ${sql.table(heads)} where id = task_id)`;
      const query = build
        .selectFrom(webhooks)
        .selectAll()
        .whereRef('delivered_version', '<', 'task_version')
        .where('due_at', '<=', toTime(now))
        .where(db.oneOf(agentId, agentIds.map(escapeText)))
        .orderBy('due_at')
        .limit(limit);
      return (await rowsOf(query)).map(toWebhook);
    },
  };
}

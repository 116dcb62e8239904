import type { TaskStore } from '../../tasks/store.js';
import { alarmSetter, takeAlarms } from './alarms.js';
import type { Database } from './database.js';
import { overdueTasks, readHeads, removeTasks, renewLeases } from './heads.js';
import { countTasks, listTasks } from './list-tasks.js';
import { findMessage, readLog } from './read-log.js';
import { toRowWrite, toWebhookRow } from './rows.js';
import { advanceWebhook, deleteWebhook, overdueWebhooks, readWebhooks } from './webhooks.js';

export function sqlStore(db: Database): TaskStore {
  return {
    open: () => db.open(),
    close: () => db.close(),
    append: async (writes) => db.append(writes.map(toRowWrite)),
    read: (taskId, after, maxBytes) => readLog(db, taskId, after, maxBytes),
    heads: (taskIds) => readHeads(db, taskIds),
    findMessage: (messageKey) => findMessage(db, messageKey),
    list: (filter, page) => listTasks(db, filter, page),
    count: (filter) => countTasks(db, filter),
    async remove(taskIds, options) {
      await removeTasks(db, taskIds);
      if (options?.overwrite) await db.overwrite?.();
    },
    takeAlarms: (...asked) => takeAlarms(db, ...asked),
    setAlarm: alarmSetter(db),
    renew: (leases, dueAt) => renewLeases(db, leases, dueAt),
    overdue: (agentIds, now, limit) => overdueTasks(db, agentIds, now, limit),
    webhooks: (taskId) => readWebhooks(db, taskId),
    saveWebhook: async (webhook) => db.saveWebhook(toWebhookRow(webhook)),
    advanceWebhook: (from, to) => advanceWebhook(db, from, to),
    deleteWebhook: (taskId, id) => deleteWebhook(db, taskId, id),
    overdueWebhooks: (agentIds, now, limit) => overdueWebhooks(db, agentIds, now, limit),
  };
}

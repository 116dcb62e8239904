import type { Statement } from 'better-sqlite3';
import type { WriteResult } from '../../tasks/store.js';
import { FINAL_STATES } from '../../wire/states.js';
import type { AlarmRow } from '../sql/database.js';
import type { NewWebhookRow, RowWrite } from '../sql/rows.js';
import {
  CHANGING_COLUMNS,
  isCountedSql,
  ownerSql,
  SHARE_SQL,
  STORED_STATES,
  UNFINISHED_SQL,
  type TaskRow,
} from '../sql/tables.js';
import type { Connection } from './connection.js';

const COLUMNS = ['agent_id', 'context_key', 'long_context_id', ...CHANGING_COLUMNS] as const;
const FINISHED = new Set<string | undefined>(FINAL_STATES.map((state) => STORED_STATES[state]));

type Flag = 0 | 1;
type Found = [version: number, hasWebhooks: Flag, isOpen: Flag, hasCaller: Flag, hasAssignees: Flag];
const NEW_TASK: Found = [0, 0, 1, 0, 0];

export type Writer = ReturnType<typeof writerOn>;

/** The statements that change a task. They are synchronous, so that nothing can slip into their transaction. */
export function writerOn(connection: Connection, p: string) {
  const findKey = connection.prepare(`SELECT 1 FROM ${p}log WHERE message_key = ?`);
  const findTask = connection.prepare<Found>(`
    SELECT version, has_webhooks, state IN ${UNFINISHED_SQL}, caller_key IS NOT NULL, assignees IS NOT NULL
    FROM ${p}heads WHERE id = ?`);
  const insertTask = connection.prepare(`
    INSERT INTO ${p}heads (id, version, ${COLUMNS.join(', ')})
    VALUES (?, ?${', ?'.repeat(COLUMNS.length)}) ON CONFLICT DO NOTHING`);
  const countedAs = connection.prepare<unknown[]>(`
    SELECT ${ownerSql('t')}, agent_id, skill_id, skill_version, state FROM ${p}heads AS t
    WHERE id = ? AND ${isCountedSql('t')}`);
  const count = connection.prepare(`
    INSERT INTO ${p}counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count`);
  const dropZeros = connection.prepare(`DELETE FROM ${p}counts WHERE owner = ? AND count = 0`);
  const unassign = connection.prepare(`DELETE FROM ${p}assignees WHERE task_id = ?`);
  const assign = connection.prepare(`
    INSERT INTO ${p}assignees SELECT value, updated_at, t.id FROM ${p}heads AS t, json_each(assignees) WHERE t.id = ?`);
  const insertRun = connection.prepare(`
    INSERT INTO ${p}log (task_id, version, message_key, entries) VALUES (?, ?, ?, ?)`);
  const noteVersion = connection.prepare(`UPDATE ${p}webhooks SET task_version = ? WHERE task_id = ?`);
  const noteWebhook = connection.prepare(`UPDATE ${p}heads SET has_webhooks = 1 WHERE id = ?`);
  const upsertWebhook = connection.prepare(`
    INSERT INTO ${p}webhooks (task_id, id_key, long_webhook_id, config, delivered_version, notes, due_at,
      lease, task_version)
    SELECT id, @id_key, @long_webhook_id, @config, @delivered_version, @notes, @due_at, @lease, version
    FROM ${p}heads WHERE id = @task_id
    ON CONFLICT DO UPDATE SET config = excluded.config`);
  const dueAlarms = connection.prepare<TaskRow>(`
    SELECT * FROM ${p}heads INDEXED BY ${p}tasks_by_alarm
    WHERE agent_id = ? AND alarm_at <= ? AND ${SHARE_SQL} NOT IN (SELECT value FROM json_each(?))
    ORDER BY alarm_at LIMIT ?`);
  const setAlarm = connection.prepare(`UPDATE ${p}heads SET alarm_at = ? WHERE id = ? AND version = ?`);
  // These two give their rows as lists.
  findTask.raw();
  countedAs.raw();

  const updates = new Map<string, Statement>();
  /** What this batch adds to each count. */
  const steps = new Map<string, { key: unknown[]; step: number }>();

  function append(writes: RowWrite[]): WriteResult[] {
    steps.clear();
    const results = writes.map(apply);
    for (const { key, step } of steps.values()) {
      if (step !== 0) count.run(key, step);
      if (step < 0) dropZeros.run(key[0]);
    }
    return results;
  }

  function apply(write: RowWrite): WriteResult {
    const { id, head, added, message_key: key } = write;
    if (key !== null && findKey.get(key)) return { outcome: 'duplicate' };

    const found = write.after === 0 ? NEW_TASK : findTask.get(id);
    if (!found) return { outcome: 'conflict' };
    const [after, hasWebhooks, isOpen, hasCaller, hasAssignees] = found;
    if (write.after === null ? !isOpen : after !== write.after) return { outcome: 'conflict' };
    const version = after + added;
    if (!isOpen) recount(id, -1);
    if (after > 0) updateOf(head).run(version, Object.values(head), id);
    else {
      const values = COLUMNS.map((column) => head[column] ?? null);
      if (insertTask.run(id, version, values).changes === 0) return { outcome: 'conflict' };
    }
    if ((hasCaller || typeof head.caller_key === 'string') && (!isOpen || FINISHED.has(head.state)))
      recount(id, 1);
    if (hasAssignees) unassign.run(id);
    if (hasAssignees || head.assignees) assign.run(id);

    write.runs.forEach((run, n) => insertRun.run(id, after + write.ends[n]!, n === 0 ? key : null, run));
    if (hasWebhooks) noteVersion.run(version, id);
    if (write.webhook) saveWebhook(write.webhook);
    return { outcome: 'written', version, hasWebhooks: hasWebhooks === 1 || write.webhook !== null };
  }

  function recount(id: string, step: number): void {
    const key = countedAs.get(id);
    if (!key) return;
    const name = JSON.stringify(key);
    steps.set(name, { key, step: step + (steps.get(name)?.step ?? 0) });
  }

  /** SQLite rewrites each index on a column that a statement sets, changed or not, so only these are set. */
  function updateOf(head: Partial<TaskRow>): Statement {
    const columns = Object.keys(head);
    const key = columns.join();
    let update = updates.get(key);
    if (!update) {
      const assignments = ['version', ...columns].map((column) => `${column} = ?`).join(', ');
      update = connection.prepare(`UPDATE ${p}heads SET ${assignments} WHERE id = ?`);
      updates.set(key, update);
    }
    return update;
  }

  function saveWebhook(webhook: NewWebhookRow): void {
    noteWebhook.run(webhook.task_id);
    upsertWebhook.run(webhook);
  }

  function takeAlarms(agentIds: string[], now: number, until: number, limit: number, except: string[]) {
    const shares = JSON.stringify(except);
    // Mostly nothing is due, and finding that out needs no write lock.
    if (!agentIds.some((agentId) => dueAlarms.get(agentId, now, shares, 1))) return [];
    return connection.write(() => {
      const rows = agentIds
        .flatMap((agentId) => dueAlarms.all(agentId, now, shares, limit))
        .sort((a, b) => Number(a.alarm_at) - Number(b.alarm_at))
        .slice(0, limit);
      for (const { id, version } of rows) setAlarm.run(until, id, version);
      return rows;
    });
  }

  function setAlarms(alarms: AlarmRow[]): AlarmRow[] {
    return alarms.filter(({ id, version, at }) => setAlarm.run(at, id, version).changes > 0);
  }

  return { append, saveWebhook, takeAlarms, setAlarms };
}

import type { Statement } from 'better-sqlite3';
import type { WriteResult } from '../../tasks/store.js';
import type { NewWebhookRow, RowWrite } from '../sql/rows.js';
import { UNFINISHED_SQL, type TaskRow } from '../sql/tables.js';
import type { Connection } from './connection.js';

/** The statements that add to a task. They are synchronous, so that nothing can slip into their transaction. */
export class Writer {
  private readonly findKey: Statement;
  private readonly findTask: Statement<
    unknown[],
    Pick<TaskRow, 'version' | 'has_webhooks' | 'answered_version'> & { open: number }
  >;
  private readonly insertTask: Statement;
  private readonly insertRun: Statement;
  private readonly noteVersion: Statement;
  private readonly noteWebhook: Statement;
  private readonly upsertWebhook: Statement;
  private readonly updates = new Map<string, Statement>();

  constructor(
    private readonly connection: Connection,
    private readonly prefix: string,
  ) {
    const p = prefix;
    this.findKey = connection.prepare(`SELECT 1 FROM ${p}log WHERE message_key = ?`);
    this.findTask = connection.prepare(
      `SELECT version, has_webhooks, answered_version, state IN ${UNFINISHED_SQL} AS open FROM ${p}tasks WHERE id = ?`,
    );
    this.insertTask = connection.prepare(`
      INSERT INTO ${p}tasks (id, version, agent_id, context_key, long_context_id, caller_key, long_caller_id,
        skill_id, skill_version, state, updated_at, lease, due_at, alarm_at, answered_by, answered_version)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`);
    this.insertRun = connection.prepare(
      `INSERT INTO ${p}log (task_id, version, message_key, entries) VALUES (?, ?, ?, ?)`,
    );
    this.noteVersion = connection.prepare(`UPDATE ${p}webhooks SET task_version = ? WHERE task_id = ?`);
    this.noteWebhook = connection.prepare(`UPDATE ${p}tasks SET has_webhooks = 1 WHERE id = ?`);
    this.upsertWebhook = connection.prepare(`
      INSERT INTO ${p}webhooks (task_id, webhook_key, long_webhook_id, config, delivered_version, notes, due_at,
        lease, task_version)
      SELECT id, @webhook_key, @long_webhook_id, @config, @delivered_version, @notes, @due_at, @lease, version
      FROM ${p}tasks WHERE id = @task_id
      ON CONFLICT DO UPDATE SET config = excluded.config`);
  }

  append(write: RowWrite): WriteResult {
    const { id, message_key: key } = write;
    if (key !== null && this.findKey.get(key)) return { outcome: 'duplicate' };

    let after = 0;
    let hasWebhooks = false;
    if (write.after === 0) {
      if (!this.create(write)) return { outcome: 'conflict' };
    } else {
      const task = this.findTask.get(id);
      if (!task || (write.after === null ? !task.open : task.version !== write.after)) {
        return { outcome: 'conflict' };
      }
      after = task.version;
      hasWebhooks = Boolean(task.has_webhooks);
      const { head, added } = write;
      const knowsWhoAnswers =
        head.answered_by === undefined ? task.answered_version === after : head.answered_by;
      this.updateOf(head).run(after + added, knowsWhoAnswers ? after + added : null, Object.values(head), id);
    }

    const version = after + write.added;
    write.runs.forEach((run, n) => this.insertRun.run(id, after + write.ends[n]!, n === 0 ? key : null, run));
    if (hasWebhooks) this.noteVersion.run(version, id);
    if (write.webhook) this.saveWebhook(write.webhook);
    return { outcome: 'written', version, hasWebhooks: hasWebhooks || write.webhook !== null };
  }

  saveWebhook(webhook: NewWebhookRow): void {
    this.noteWebhook.run(webhook.task_id);
    this.upsertWebhook.run(webhook);
  }

  private create({ id, added, head }: RowWrite): boolean {
    const { changes } = this.insertTask.run(
      id,
      added,
      head.agent_id,
      head.context_key,
      head.long_context_id,
      head.caller_key,
      head.long_caller_id,
      head.skill_id,
      head.skill_version,
      head.state,
      head.updated_at,
      head.lease,
      head.due_at,
      head.alarm_at,
      head.answered_by,
      head.answered_by ? added : null,
    );
    return changes > 0;
  }

  /** SQLite rewrites each index on a column that a statement sets, changed or not, so only these are set. */
  private updateOf(head: Partial<TaskRow>): Statement {
    const columns = Object.keys(head);
    const key = columns.join();
    let update = this.updates.get(key);
    if (!update) {
      const assignments = ['version', 'answered_version', ...columns]
        .map((column) => `${column} = ?`)
        .join(', ');
      update = this.connection.prepare(`UPDATE ${this.prefix}tasks SET ${assignments} WHERE id = ?`);
      this.updates.set(key, update);
    }
    return update;
  }
}

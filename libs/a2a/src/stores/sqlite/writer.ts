import type { Statement } from 'better-sqlite3';
import type { WriteResult } from '../../tasks/store.js';
import { FINAL_STATES } from '../../wire/states.js';
import type { NewWebhookRow, RowWrite } from '../sql/rows.js';
import {
  CHANGING_COLUMNS,
  isCountedSql,
  ownerSql,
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

/** The statements that add to a task. They are synchronous, so that nothing can slip into their transaction. */
export class Writer {
  private readonly findKey: Statement;
  private readonly findTask: Statement<unknown[], Found>;
  private readonly count: Statement;
  private readonly dropZeros: Statement;
  private readonly unassign: Statement;
  private readonly assign: Statement;
  private readonly countedAs: Statement<[string], unknown[]>;
  /** What this batch adds to each count. */
  private readonly steps = new Map<string, { key: unknown[]; step: number }>();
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
    this.findTask = connection
      .prepare<Found>(
        `
      SELECT version, has_webhooks, state IN ${UNFINISHED_SQL}, caller_key IS NOT NULL, assignees IS NOT NULL
      FROM ${p}heads WHERE id = ?`,
      )
      .raw();
    this.insertTask = connection.prepare(`
      INSERT INTO ${p}heads (id, version, ${COLUMNS.join(', ')})
      VALUES (?, ?${', ?'.repeat(COLUMNS.length)}) ON CONFLICT DO NOTHING`);
    this.countedAs = connection
      .prepare<unknown[]>(
        `
      SELECT ${ownerSql('t')}, agent_id, skill_id, skill_version, state FROM ${p}heads AS t
      WHERE id = ? AND ${isCountedSql('t')}`,
      )
      .raw();
    this.count = connection.prepare(`
      INSERT INTO ${p}counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count`);
    this.dropZeros = connection.prepare(`DELETE FROM ${p}counts WHERE owner = ? AND count = 0`);
    this.unassign = connection.prepare(`DELETE FROM ${p}assignees WHERE task_id = ?`);
    this.assign = connection.prepare(`
      INSERT INTO ${p}assignees SELECT value, updated_at, t.id FROM ${p}heads AS t, json_each(assignees) WHERE t.id = ?`);
    this.insertRun = connection.prepare(
      `INSERT INTO ${p}log (task_id, version, message_key, entries) VALUES (?, ?, ?, ?)`,
    );
    this.noteVersion = connection.prepare(`UPDATE ${p}webhooks SET task_version = ? WHERE task_id = ?`);
    this.noteWebhook = connection.prepare(`UPDATE ${p}heads SET has_webhooks = 1 WHERE id = ?`);
    this.upsertWebhook = connection.prepare(`
      INSERT INTO ${p}webhooks (task_id, id_key, long_webhook_id, config, delivered_version, notes, due_at,
        lease, task_version)
      SELECT id, @id_key, @long_webhook_id, @config, @delivered_version, @notes, @due_at, @lease, version
      FROM ${p}heads WHERE id = @task_id
      ON CONFLICT DO UPDATE SET config = excluded.config`);
  }

  append(writes: RowWrite[]): WriteResult[] {
    this.steps.clear();
    const results = writes.map((write) => this.write(write));
    for (const { key, step } of this.steps.values()) {
      if (step !== 0) this.count.run(key, step);
      if (step < 0) this.dropZeros.run(key[0]);
    }
    return results;
  }

  saveWebhook(webhook: NewWebhookRow): void {
    this.noteWebhook.run(webhook.task_id);
    this.upsertWebhook.run(webhook);
  }

  private write(write: RowWrite): WriteResult {
    const { id, head, added, message_key: key } = write;
    if (key !== null && this.findKey.get(key)) return { outcome: 'duplicate' };

    const found = write.after === 0 ? NEW_TASK : this.findTask.get(id);
    if (!found) return { outcome: 'conflict' };
    const [after, hasWebhooks, isOpen, hasCaller, hasAssignees] = found;
    if (write.after === null ? !isOpen : after !== write.after) return { outcome: 'conflict' };
    if (!isOpen) this.recount(id, -1);
    if (after > 0) this.updateOf(head).run(after + added, Object.values(head), id);
    else if (
      this.insertTask.run(
        id,
        added,
        COLUMNS.map((column) => head[column] ?? null),
      ).changes === 0
    )
      return { outcome: 'conflict' };
    if ((hasCaller || typeof head.caller_key === 'string') && (!isOpen || FINISHED.has(head.state)))
      this.recount(id, 1);
    if (hasAssignees) this.unassign.run(id);
    if (hasAssignees || head.assignees) this.assign.run(id);

    const version = after + write.added;
    write.runs.forEach((run, n) => this.insertRun.run(id, after + write.ends[n]!, n === 0 ? key : null, run));
    if (hasWebhooks) this.noteVersion.run(version, id);
    if (write.webhook) this.saveWebhook(write.webhook);
    return { outcome: 'written', version, hasWebhooks: hasWebhooks === 1 || write.webhook !== null };
  }

  private recount(id: string, step: number): void {
    const key = this.countedAs.get(id);
    if (!key) return;
    const name = JSON.stringify(key);
    this.steps.set(name, { key, step: step + (this.steps.get(name)?.step ?? 0) });
  }

  /** SQLite rewrites each index on a column that a statement sets, changed or not, so only these are set. */
  private updateOf(head: Partial<TaskRow>): Statement {
    const columns = Object.keys(head);
    const key = columns.join();
    let update = this.updates.get(key);
    if (!update) {
      const assignments = ['version', ...columns].map((column) => `${column} = ?`).join(', ');
      update = this.connection.prepare(`UPDATE ${this.prefix}heads SET ${assignments} WHERE id = ?`);
      this.updates.set(key, update);
    }
    return update;
  }
}

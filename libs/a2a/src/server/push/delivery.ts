import { randomUUID } from 'node:crypto';
import type { TaskLog } from '../../tasks/log/index.js';
import { memory, weightOf } from '../../platform/back-pressure/index.js';
import type { StoredWebhook, TaskHead } from '../../tasks/store.js';
import { isFinal } from '../../wire/states.js';
import type { WebhookSender } from './sender.js';
import { Payloads, type FoldCache } from './payloads.js';
import { configOf, hasLostAccess, notesAfterMove, notesOf, type DeliveryNotes } from './webhook.js';

/** What a deliverer may take, beyond the request's own time, before another takes over. */
const MARGIN_MS = 5000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10 * 60_000;

export interface DeliverySetup {
  log: TaskLog;
  sender: WebhookSender;
  folds: FoldCache;
  attempts: number;
  isStopping: () => boolean;
}

/**
 * Brings one webhook up to date, in order. Each delivery is claimed in the store before it is sent, so
 * only one process sends at a time, and a crash repeats no more than that one.
 */
export class Delivery {
  constructor(
    private readonly setup: DeliverySetup,
    private webhook: StoredWebhook,
  ) {}

  /** Resolves when there is nothing to do for now: to the time of the next attempt, after a failure. */
  async run(): Promise<number | undefined> {
    const { log, sender, folds, attempts, isStopping } = this.setup;
    const payloads = new Payloads(log, folds, `${this.webhook.taskId} ${this.webhook.id}`);
    let { cursor } = this.webhook;
    let notes = notesOf(this.webhook);
    let head = await this.refresh(cursor);

    while (head && cursor < head.version && !isStopping()) {
      const config = configOf(this.webhook);
      if (hasLostAccess(config, head)) {
        await log.webhooks.deleteWebhook(head.id, this.webhook.id);
        return undefined;
      }
      const fresh = notesAfterMove({ ...this.webhook, cursor });
      if (fresh) [cursor, notes] = [0, fresh];
      const payload = await payloads.next(head, config.version, cursor, notes);
      if (!payload) return undefined;
      const { body, through } = payload;
      if (body) {
        notes = { ...notes, through };
        const failures = (notes.failures ?? 0) + 1;
        // As a value, as text, and as the bytes that go out.
        const permit = memory.reads.charge(2 * weightOf(body));
        try {
          if (!(await this.record(cursor, notes, Date.now() + sender.timeoutMs + MARGIN_MS)))
            return undefined;
          if (!(await sender.send(head, config, body, through, failures >= attempts))) {
            return await (isStopping()
              ? this.release(head, cursor, notes)
              : this.failed(head, cursor, { ...notes, failures }));
          }
        } finally {
          permit.release();
        }
      }
      [cursor, notes] = [through, { receiver: notes.receiver }];
      if (cursor >= head.version) head = await this.refresh(cursor);
    }
    return head && this.release(head, cursor, notes);
  }

  /** The task as it stands. The config is read after it, so that no event goes out with credentials older than itself. */
  private async refresh(cursor: number): Promise<TaskHead | undefined> {
    const { log } = this.setup;
    const { taskId, id } = this.webhook;
    const head = await log.head(taskId);
    if (head && cursor < head.version) {
      const stored = (await log.webhooks.webhooks(taskId)).find((one) => one.id === id);
      if (stored) this.webhook = { ...this.webhook, config: stored.config };
    }
    return head;
  }

  private async failed(head: TaskHead, cursor: number, notes: DeliveryNotes): Promise<number | undefined> {
    const { failures = 1, through = head.version } = notes;
    if (failures >= this.setup.attempts) {
      // Later events would leave a gap, so whatever has happened since, or happens next, is sent as the whole task.
      await this.release(head, through, { snapshot: true, receiver: notes.receiver });
      return Date.now();
    }
    const pause = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
    const dueAt = Date.now() + Math.round(pause * (0.75 + Math.random() / 2));
    return (await this.record(cursor, notes, dueAt)) ? dueAt : undefined;
  }

  /** Stores the progress and gives up the claim. */
  private async release(head: TaskHead, cursor: number, notes: DeliveryNotes): Promise<undefined> {
    const isDone = isFinal(head.state) && cursor >= head.version;
    await this.record(cursor, notes, isDone ? null : Date.now());
    return undefined;
  }

  /** False once the webhook has been deleted, or another process has it. */
  private async record(cursor: number, notes: DeliveryNotes, dueAt: number | null): Promise<boolean> {
    const from = this.webhook;
    const to = { cursor, notes: JSON.stringify(notes), dueAt, lease: randomUUID() };
    this.webhook = { ...from, ...to };
    return this.setup.log.webhooks.advanceWebhook(from, to);
  }
}

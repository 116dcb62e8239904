import { setTimeout as sleep } from 'node:timers/promises';
import type { SigningKeys } from '../../platform/signing/signing-keys.js';
import { inEmptyContext } from '../../tasks/empty-context.js';
import type { Engine } from '../../tasks/scheduler/index.js';
import type { StoredWebhook, TaskHead } from '../../tasks/store.js';
import { SWEEP_MS } from '../../tasks/timing.js';
import { untraced } from '../../platform/telemetry/spans.js';
import { WebhookSender } from './sender.js';
import { Delivery, type DeliverySetup } from './delivery.js';
import { FoldCache } from './payloads.js';

/** How webhooks are delivered. */
export interface PushOptions {
  /** How often one delivery is tried, with pauses that double from 250 ms to 10 minutes. Default: 20. */
  attempts?: number;
  /** How long a receiver may take to answer. Default: 10 s. */
  timeoutMs?: number;
}

type TaskRef = Pick<TaskHead, 'id' | 'agentId' | 'version'>;

const OVERDUE_PER_SWEEP = 500;
/** How long a closing app goes on delivering. With a durable store the rest goes out later. */
const LAST_DELIVERIES_MS = 2000;

/** Starts webhook deliveries: when a task changes, when a pause ends, and when a sweep finds one left behind. */
export class Push {
  private readonly setup: DeliverySetup;
  /** The work under way by key, and whether it has been asked for again meanwhile. */
  private readonly busy = new Map<string, { again: (() => Promise<unknown>) | undefined }>();
  private readonly timers = new Set<NodeJS.Timeout>();
  private stopping = false;

  constructor(
    private readonly engine: Engine,
    keys: SigningKeys | undefined,
    { attempts = 20, timeoutMs = 10_000 }: PushOptions,
  ) {
    const { log, outbound } = engine.services;
    this.setup = {
      log,
      attempts,
      folds: new FoldCache(log),
      sender: new WebhookSender(outbound, keys, timeoutMs),
      isStopping: () => this.stopping,
    };
    log.commits.subscribe(({ task, version, hasWebhooks }) => {
      if (hasWebhooks) this.request({ id: task.id, agentId: task.agentId, version });
    });
  }

  /** Has the task's webhooks brought up to date: here, or with a cluster by one of its workers. */
  request(task: TaskRef): void {
    const { cluster } = this.engine;
    if (cluster) this.once(`queue ${task.id}`, () => cluster.queueDelivery(task.agentId, task));
    else this.deliver(task.id);
  }

  /** Each webhook goes at its own pace, so that a dead endpoint holds up no other. */
  deliver(taskId: string): void {
    this.once(`task ${taskId}`, async () => {
      for (const { id } of await this.webhooks(taskId)) this.deliverOne(taskId, id);
    });
  }

  async sweep(): Promise<void> {
    const { log, catalog } = this.engine;
    const overdue = await log.webhooks.overdueWebhooks(catalog.agentIds, Date.now(), OVERDUE_PER_SWEEP);
    const ids = [...new Set(overdue.map(({ taskId }) => taskId))];
    if (ids.length > 0) for (const head of await log.index.heads(ids)) this.request(head);
  }

  async close(): Promise<void> {
    await this.idle();
    this.stopping = true;
    this.timers.forEach(clearTimeout);
    this.setup.sender.abortAll();
    await this.idle();
    this.setup.folds.close();
  }

  private deliverOne(taskId: string, id: string): void {
    this.once(`webhook ${taskId} ${id}`, async () => {
      const webhook = (await this.webhooks(taskId)).find((one) => one.id === id);
      if (!webhook || webhook.dueAt === null || webhook.dueAt > Date.now()) return;
      const retryAt = await new Delivery(this.setup, webhook).run();
      // The sweep finds those that wait longer.
      if (retryAt !== undefined && retryAt < Date.now() + 5 * SWEEP_MS) {
        const timer = setTimeout(
          () => {
            this.timers.delete(timer);
            this.deliverOne(taskId, id);
          },
          retryAt - Date.now() + 2,
        );
        this.timers.add(timer.unref());
      }
    });
  }

  private webhooks(taskId: string): Promise<StoredWebhook[]> {
    return this.engine.log.webhooks.webhooks(taskId);
  }

  /** Runs `work`, or runs it once more after the work under way for this key. What fails is left to the sweep. */
  private once(key: string, work: () => Promise<unknown>): void {
    const running = this.busy.get(key);
    if (running) running.again = work;
    if (running || this.stopping) return;
    const state = { again: undefined };
    this.busy.set(key, state);
    const finish = (): void => {
      this.busy.delete(key);
      if (state.again) this.once(key, state.again);
    };
    // A delivery outlives the request that set it off, and carries other requests' events.
    inEmptyContext(() => void untraced(work).then(finish, finish));
  }

  private async idle(): Promise<void> {
    const deadline = Date.now() + LAST_DELIVERIES_MS;
    while (this.busy.size > 0 && Date.now() < deadline) await sleep(10);
  }
}

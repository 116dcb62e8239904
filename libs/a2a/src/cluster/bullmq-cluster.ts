import { WaitingError, type Relay } from 'bullmq';
import type { Audience, Cluster, ClusterMember, QueueName } from '../tasks/cluster.js';
import type { Backend, JobWorker } from './backend.js';
import { FairQueue, type QueuedTask } from './fair-queue.js';
import { DEADLINE_MS, Health, reasonOf, within } from './health.js';
import { WakeUps } from './wake-ups.js';

const START_MS = 15_000;

/** The store says what became of a task, so a job is forgotten when it ends, however it ends. */
const QUEUE_OPTIONS = {
  defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
  streams: { events: { maxLen: 100 } },
};

/** A job whose worker died before claiming its task blocks another for it, so it must stall soon. */
const WORKER_OPTIONS = { lockDuration: 10_000, stalledInterval: 5000, runRetryDelay: 500 };

export interface ClusterSettings {
  namespace: string;
  concurrency: number;
  worker: boolean;
}

export class BullmqCluster implements Cluster {
  private readonly queues = new Map<string, FairQueue>();
  private readonly workers: JobWorker[] = [];
  private backend: Backend | undefined;
  private relay: Relay | undefined;
  private wakeUps: Record<Audience, WakeUps> | undefined;
  private health: Health | undefined;
  private paused = false;

  constructor(
    private readonly newBackend: () => Backend,
    private readonly settings: ClusterSettings,
  ) {}

  get available(): boolean {
    return this.health?.available ?? false;
  }

  async start(member: ClusterMember): Promise<void> {
    if (this.backend) throw new Error('This bullmq() cluster is in use. Call bullmq() once for each app.');
    const backend = (this.backend = this.newBackend());
    const { namespace, worker } = this.settings;
    this.paused = false;
    try {
      if (backend.prepare) await within(START_MS, backend.prepare());
      this.relay = backend.relay({ namespace, leaseDuration: 15_000, heartbeatInterval: 2000 });
      this.relay.on('error', this.onError);
      const wake = (taskIds: string[]): void => member.wake(taskIds);
      this.wakeUps = {
        all: new WakeUps(this.relay, 'tasks.canceled', wake),
        readers: new WakeUps(this.relay, 'tasks.changed', wake),
      };
      // Redis would be tried again and again, but at start-up an error most likely means a wrong URL.
      const failed = new Promise((_, reject) => this.relay?.once('error', reject));
      await within(START_MS, Promise.race([failed, this.wakeUps.all.listen()]));

      // Every queue is made now: one whose first connection fails never recovers.
      for (const agentId of member.agentIds) {
        const name = deliveryQueue(namespace, agentId);
        this.addQueue(backend, name);
        if (worker) this.addWorker(backend, name, async (taskId) => member.deliver(taskId));
      }
      for (const queue of member.queues) {
        const name = runQueue(namespace, queue);
        this.addQueue(backend, name);
        if (worker) this.addWorker(backend, name, (taskId) => member.run(taskId));
      }
      const all = [...Array.from(this.queues.values(), ({ jobs }) => jobs), ...this.workers];
      await within(START_MS, Promise.all(all.map((each) => each.waitUntilReady())));
    } catch (cause) {
      await this.close();
      throw new Error(`bullmq() cannot use ${backend.name}: ${reasonOf(cause)}`, { cause });
    }
    const [first] = this.queues.values();
    this.health = new Health(backend.name, async () => first?.jobs.isPaused());
  }

  queueRun(queue: QueueName, task: QueuedTask): Promise<void> {
    return this.add(runQueue(this.settings.namespace, queue), (fair) => fair.addRun(task));
  }

  queueDelivery(agentId: string, task: QueuedTask): Promise<void> {
    return this.add(deliveryQueue(this.settings.namespace, agentId), (fair) => fair.add('deliver', task));
  }

  wake(taskIds: string[], audience: Audience): void {
    if (this.available) this.wakeUps?.[audience].send(taskIds);
  }

  async follow(): Promise<boolean> {
    return (await this.wakeUps?.readers.listen().catch(this.onError)) ?? false;
  }

  async pause(): Promise<void> {
    this.paused = true;
    await Promise.all(this.workers.map((worker) => worker.pause(true)));
  }

  async close(): Promise<void> {
    const { backend, relay, wakeUps } = this;
    this.health?.stop();
    this.backend = this.relay = this.wakeUps = this.health = undefined;
    const workers = this.workers.splice(0);
    const queues = [...this.queues.values()];
    this.queues.clear();
    const closing = Promise.allSettled([
      // Unforced, a worker on a Redis that is away never closes. The runs have been drained by now.
      ...workers.map((worker) => worker.close(backend?.name === 'Redis')),
      ...queues.map(({ jobs }) => jobs.close()),
      Promise.all([wakeUps?.all.flush(), wakeUps?.readers.flush()]).then(() => relay?.close()),
      backend?.close(),
    ]);
    // A server that is away must not keep the app from closing.
    await within(DEADLINE_MS, closing).catch(() => undefined);
  }

  private readonly onError = (error: unknown): void => {
    this.health?.report(error);
  };

  private async add(name: string, adding: (queue: FairQueue) => Promise<unknown>): Promise<void> {
    if (!this.backend || !this.available) throw new Error('The job queue is away.');
    try {
      await adding(this.queues.get(name) ?? this.addQueue(this.backend, name));
    } catch (error) {
      this.onError(error);
      throw error;
    }
  }

  private addQueue(backend: Backend, name: string): FairQueue {
    const queue = backend.queue(name, QUEUE_OPTIONS);
    queue.on('error', this.onError);
    const fair = new FairQueue(queue);
    this.queues.set(name, fair);
    queue.waitUntilReady().catch(() => {
      this.queues.delete(name);
      queue.close().catch(this.onError);
    });
    return fair;
  }

  private addWorker(backend: Backend, name: string, work: (taskId: string) => Promise<void>): void {
    const worker = backend.worker(
      name,
      async (job, token) => {
        if (!this.paused) return work(job.data.taskId);
        // A worker that was waiting when it paused still takes one more job. Another process should have it.
        await job.moveToWait(token);
        throw new WaitingError();
      },
      { ...WORKER_OPTIONS, concurrency: this.settings.concurrency },
    );
    worker.on('error', this.onError);
    this.workers.push(worker);
  }
}

// Processes of different releases meet in these queues during a deploy, so the names never change.

function runQueue(namespace: string, { agentId, skill }: QueueName): string {
  return `${namespace}/${encodeURIComponent(agentId)}/${encodeURIComponent(skill.id)}/v${skill.version}`;
}

function deliveryQueue(namespace: string, agentId: string): string {
  return `${namespace}/${encodeURIComponent(agentId)}/webhooks`;
}

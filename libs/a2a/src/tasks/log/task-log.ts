import { Subject } from 'rxjs';
import { untilAborted } from '../../outbound/until-aborted.js';
import { MIB } from '../../wire/limits.js';
import { inEmptyContext } from '../empty-context.js';
import { TaskFold, type Append, type Commit } from '../state/index.js';
import { isTaskId, type Entry } from '../format/index.js';
import type { TaskHead, TaskStore, WriteResult } from '../store.js';
import {
  StoreAccess,
  type AlarmTable,
  type LeaseTable,
  type TaskIndex,
  type WebhookTable,
} from './store-access.js';
import { Watchers } from './watchers.js';

export interface Page {
  entries: Entry[];
  bytes: number;
}

interface Waiting {
  prepare(): Append;
  resolve(result: WriteResult): void;
  reject(error: unknown): void;
}

const BATCHES_IN_FLIGHT = 3;
const WRITES_PER_BATCH = 500;
/** How much longer a caller waits for its 503, in case the store has the write after all. */
const SECOND_LOOK_MS = 500;

/** The engine's way to its store: it groups writes, and tells this process's readers about them. */
export class TaskLog {
  readonly commits = new Subject<Commit>();
  readonly watchers = new Watchers((ids) => this.index.heads(ids));
  readonly index: TaskIndex;
  readonly leases: LeaseTable;
  readonly webhooks: WebhookTable;
  private readonly store: StoreAccess;
  private waiting: Waiting[] = [];
  private scheduled = false;
  private inFlight = 0;

  constructor(store: TaskStore) {
    this.store = new StoreAccess(store);
    ({ index: this.index, leases: this.leases, webhooks: this.webhooks } = this.store);
  }

  /** Absent where the store keeps none. */
  get alarms(): AlarmTable | undefined {
    return this.store.alarms;
  }

  /** Throws unless the store keeps alarms, which `feature` needs. */
  needAlarms(feature: string): void {
    if (!this.alarms) throw new Error(`${feature} ${this.store.whyNoAlarms}`);
  }

  /** Appends of one tick share a transaction. `prepare` is called as it starts, so a writer can add to its own until then. */
  append(prepare: () => Append): Promise<WriteResult> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ prepare, resolve, reject });
      this.schedule();
    });
  }

  /** Whether an append whose outcome was never heard is in the log after all. */
  async confirm(append: Append): Promise<boolean> {
    const { taskId, after, entries } = append.write;
    if (after === 'unfinished') return false;
    // A write is all or nothing, and no other writer begins with the same entry.
    const [first] = await this.store.entries.read(taskId, after, 1);
    if (first !== entries[0]) return false;
    this.announce(append, { version: after + entries.length, hasWebhooks: true });
    return true;
  }

  /** For an append that failed with `error`: its result if the task's head shows it, or else that error. */
  async salvage(append: Append, error: unknown, shows: (head: TaskHead) => boolean): Promise<WriteResult> {
    const looking = untilAborted(this.head(append.task.id), AbortSignal.timeout(SECOND_LOOK_MS));
    const head = await looking.catch(() => undefined);
    if (!head || !shows(head)) throw error;
    const written = { version: head.version, hasWebhooks: true };
    this.announce(append, written);
    return { outcome: 'written', ...written };
  }

  async head(id: string): Promise<TaskHead | undefined> {
    return isTaskId(id) ? (await this.index.heads([id]))[0] : undefined;
  }

  async read(id: string, after: number, maxBytes: number): Promise<Page> {
    const texts = await this.store.entries.read(id, after, maxBytes);
    return {
      entries: texts.map((text) => JSON.parse(text) as Entry),
      bytes: texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0),
    };
  }

  /** The task at exactly this version, or `undefined` if it has been removed. */
  async load({ id, version }: Pick<TaskHead, 'id' | 'version'>): Promise<TaskFold | undefined> {
    const fold = new TaskFold();
    while (fold.version < version) {
      const texts = await this.store.entries.read(id, fold.version, 4 * MIB);
      if (texts.length === 0) return undefined;
      for (const text of texts.slice(0, version - fold.version)) {
        fold.apply(JSON.parse(text) as Entry, Buffer.byteLength(text));
      }
    }
    return fold;
  }

  async latest(id: string): Promise<TaskFold | undefined> {
    const head = await this.head(id);
    return head && this.load(head);
  }

  private schedule(): void {
    if (this.scheduled || this.inFlight >= BATCHES_IN_FLIGHT || this.waiting.length === 0) return;
    this.scheduled = true;
    // A batch belongs to no request, and nor do those who hear of its writes.
    inEmptyContext(() => setImmediate(() => void this.flush()));
  }

  private async flush(): Promise<void> {
    const batch = this.waiting.splice(0, WRITES_PER_BATCH);
    this.scheduled = false;
    this.inFlight += 1;
    this.schedule();
    try {
      const appends = batch.map((waiting) => waiting.prepare());
      const results = await this.store.entries.append(appends.map(({ write }) => write));
      results.forEach((result, index) => {
        const append = appends[index];
        if (append && result.outcome === 'written') this.announce(append, result);
        batch[index]?.resolve(result);
      });
    } catch (error) {
      // Those queued behind a failure would only wait as long again to hear the same.
      for (const waiting of [...batch, ...this.waiting.splice(0)]) waiting.reject(error);
    }
    this.inFlight -= 1;
    this.schedule();
  }

  private announce(
    { task, write, entries, bytes }: Append,
    { version, hasWebhooks }: Omit<Commit, keyof Append>,
  ): void {
    const commit = { task, write, entries, bytes, version, hasWebhooks };
    this.watchers.notify(commit);
    this.commits.next(commit);
  }
}

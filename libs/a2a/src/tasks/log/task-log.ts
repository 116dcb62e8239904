import { Subject } from 'rxjs';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import type { Append, Commit, TaskFold } from '../state/index.js';
import { isTaskId } from '../format/index.js';
import { SMALL_BYTES } from '../../platform/back-pressure/index.js';
import type { TaskHead, TaskStore, WriteResult } from '../store.js';
import { guardedStore, type GuardedStore } from './guarded-store.js';
import { LogReader, type Page, type TaskVersion } from './log-reader.js';
import { SharedViews } from './shared-views.js';
import { Watchers } from './watchers.js';
import { WriteBatches } from './write-batches.js';

/** How much longer a caller waits for its 503, in case the store has the write after all. */
const SECOND_LOOK_MS = 500;

/** The engine's way to its store: it groups writes, and tells this process's readers about them. */
export class TaskLog {
  readonly commits = new Subject<Commit>();
  readonly watchers = new Watchers((ids) => this.index.heads(ids));
  /** What is known of tasks without their logs. */
  readonly index: Pick<TaskStore, 'heads' | 'list' | 'count' | 'findMessage' | 'remove'>;
  readonly leases: Pick<TaskStore, 'renew' | 'overdue'>;
  readonly alarms: Pick<TaskStore, 'takeAlarms' | 'setAlarm'>;
  readonly webhooks: Pick<
    TaskStore,
    'webhooks' | 'saveWebhook' | 'advanceWebhook' | 'deleteWebhook' | 'overdueWebhooks'
  >;
  private readonly store: GuardedStore;
  private readonly reader: LogReader;
  private readonly views: SharedViews;
  private readonly batches: WriteBatches;

  constructor(store: TaskStore) {
    this.store = guardedStore(store);
    this.index = this.leases = this.alarms = this.webhooks = this.store;
    this.reader = new LogReader(this.store);
    this.views = new SharedViews(this.reader);
    this.batches = new WriteBatches(this.store, (append, result) => this.announce(append, result));
  }

  /** Appends of one tick share a transaction. `prepare` is called as it starts, so a writer can add to its own until then. */
  append(prepare: () => Append): Promise<WriteResult> {
    return this.batches.add(prepare);
  }

  /** Whether an append whose outcome was never heard is in the log after all. */
  async confirm(append: Append): Promise<boolean> {
    const { taskId, after, entries } = append.write;
    if (after === 'unfinished') return false;
    // A write is all or nothing, and no other writer begins with the same entry.
    const [first] = await this.store.read(taskId, after, 1);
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

  /** This and the loads below wait their turn if the log is large, and reject with a 503 if it does not come. */
  read(id: string, after: number, maxBytes: number): Promise<Page> {
    return this.reader.page(id, after, maxBytes);
  }

  /**
   * What `see` takes from the task at exactly this version, or `undefined` if it has been removed. Others share the
   * fold, so `see` must not change it or keep it.
   */
  view<T>(task: TaskVersion, see: (fold: TaskFold) => T): Promise<T | undefined> {
    return this.views.view(task, see);
  }

  /** A fold that the caller owns and may change. One who keeps it for long counts it in `memory.runs`. */
  load(task: TaskVersion): Promise<TaskFold | undefined> {
    return this.reader.lend(task, (fold, isKept) => (isKept ? fold?.copy() : fold));
  }

  async latest(id: string): Promise<TaskFold | undefined> {
    const head = await this.head(id);
    return head && this.load(head);
  }

  /** The least that the task weighs, from what this process has read or written of it. It reads nothing. */
  knownWeight(id: string): number {
    return this.reader.knownWeight(id);
  }

  private announce(
    { task, write, entries, bytes }: Append,
    { version, hasWebhooks }: Omit<Commit, keyof Append>,
  ): void {
    const commit = { task, write, entries, bytes, version, hasWebhooks };
    if (bytes > SMALL_BYTES) this.reader.noteLarge(task.id, version - entries.length, write.entries);
    this.watchers.notify(commit);
    this.commits.next(commit);
  }
}

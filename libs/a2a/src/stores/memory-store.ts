import { getHeapStatistics } from 'node:v8';
import type {
  HeadChange,
  SkillRef,
  StoredWebhook,
  TaskFilter,
  TaskHead,
  TaskPage,
  TaskStore,
  TaskWrite,
  WebhookProgress,
  WriteResult,
} from '../tasks/store.js';
import { checkKnown } from '../platform/settings/known-options.js';
import type { Owner } from '../tasks/caller.js';
import { shareOf } from '../tasks/shares.js';
import { MIB } from '../wire/limits.js';
import { isActive, isFinal } from '../wire/states.js';
import { Alarms } from './memory/alarms.js';
import { Line, type InLine } from './memory/line.js';
import { countBySkill, due, matches, type Findable } from './memory/queries.js';
import { listingOrder } from './search.js';

/** Options of `memoryStore`. */
export interface MemoryStoreOptions {
  /** Default: 10,000. */
  maxTasks?: number;
  /** Default: 256 MiB, or a quarter of the heap if that is less. */
  maxBytes?: number;
}

interface Kept extends InLine<Kept>, Findable {
  /** It has been active, so a handler may have had effects. */
  hasRun: boolean;
  /** It may not be evicted. */
  isPinned: boolean;
  entries: string[];
  bytes: number;
  messageKeys?: string[];
  webhooks?: Map<string, StoredWebhook>;
}

/**
 * Keeps tasks in this process, until it ends. When it is full it evicts finished tasks first, then the
 * longest waiting of those in which no handler has run. With none of either, a new task gets a 503.
 */
export function memoryStore(options: MemoryStoreOptions = {}): TaskStore {
  checkKnown(options, { maxTasks: true, maxBytes: true }, 'memoryStore');
  const maxBytes = options.maxBytes ?? Math.min(256 * MIB, getHeapStatistics().heap_size_limit / 4);
  return new MemoryStore(options.maxTasks ?? 10_000, maxBytes);
}

const NEW_HEAD = {
  skill: null,
  callerId: null,
  tenant: null,
  lease: null,
  dueAt: null,
  answeredBy: null,
  attention: null,
};

class MemoryStore implements TaskStore {
  private readonly tasks = new Map<string, Kept>();
  private readonly messageKeys = new Map<string, string>();
  private readonly hooked = new Set<Kept>();
  // `delivering` holds finished tasks that still owe a webhook.
  private readonly finished = new Line<Kept>();
  private readonly delivering = new Line<Kept>();
  private readonly unstarted = new Line<Kept>();
  private readonly active = new Line<Kept>();
  // Tasks that sleep, have an alarm or wait for a handler's answer. Neither eviction nor the search for overdue tasks walks past them.
  private readonly resting = new Line<Kept>();
  private readonly alarms = new Alarms<Kept>();
  private bytes = 0;
  private readonly pinned = { tasks: 0, bytes: 0 };
  private events: Parameters<TaskStore['open']>[0] | undefined;

  constructor(
    private readonly maxTasks: number,
    private readonly maxBytes: number,
  ) {}

  async open(events: { onEvicted(taskIds: string[], heads: TaskHead[]): void }): Promise<void> {
    this.events = events;
  }

  async close(): Promise<void> {}

  async append(writes: TaskWrite[]): Promise<(WriteResult | { outcome: 'full' })[]> {
    const results = writes.map((write) => this.write(write));
    this.evict(writes);
    return results;
  }

  async read(taskId: string, after: number, maxBytes: number): Promise<string[]> {
    const entries = this.tasks.get(taskId)?.entries ?? [];
    let end = after;
    for (let bytes = 0; end < entries.length && bytes < maxBytes; end++) bytes += entries[end]?.length ?? 0;
    return entries.slice(after, Math.max(end, after + 1));
  }

  async heads(taskIds: string[]): Promise<TaskHead[]> {
    return taskIds.flatMap((id) => this.tasks.get(id)?.head ?? []);
  }

  async findMessage(messageKey: string): Promise<string | undefined> {
    return this.messageKeys.get(messageKey);
  }

  async list(filter: TaskFilter, { limit, after, oldestFirst }: TaskPage): Promise<TaskHead[]> {
    const order = listingOrder(oldestFirst);
    return this.matching(filter)
      .filter((head) => !after || order(after, head) < 0)
      .sort(order)
      .slice(0, limit);
  }

  async count(filter: TaskFilter): Promise<{ skill: SkillRef | null; count: number }[]> {
    return countBySkill(this.matching(filter));
  }

  async remove(taskIds: string[]): Promise<void> {
    for (const id of taskIds) this.drop(this.tasks.get(id));
  }

  async renew(leases: Pick<TaskHead, 'id' | 'lease'>[], dueAt: number): Promise<void> {
    for (const { id, lease } of leases) {
      const task = this.tasks.get(id);
      if (!task || !isActive(task.head.state) || task.head.lease !== lease) continue;
      task.head = { ...task.head, dueAt };
      this.active.join(task);
    }
  }

  async overdue(agentIds: string[], now: number, limit: number): Promise<TaskHead[]> {
    const heads = Array.from(this.active, ({ head }) => head).filter(({ agentId }) =>
      agentIds.includes(agentId),
    );
    return due(heads, now, limit);
  }

  async takeAlarms(
    agentIds: string[],
    now: number,
    until: number,
    limit: number,
    except: readonly Owner[] = [],
  ): Promise<TaskHead[]> {
    const passedOver = new Set(except.map(shareOf));
    const tasks = this.alarms
      .due(agentIds, now)
      .filter(({ head }) => !passedOver.has(shareOf(head)))
      .slice(0, limit);
    const heads = tasks.map(({ head }) => head);
    for (const task of tasks) this.alarms.set(task, until);
    return heads;
  }

  async setAlarm({ id, version }: Pick<TaskHead, 'id' | 'version'>, at: number | null): Promise<boolean> {
    const task = this.tasks.get(id);
    if (task?.head.version !== version) return false;
    this.alarms.set(task, at);
    this.regroup(task);
    return true;
  }

  async webhooks(taskId: string): Promise<StoredWebhook[]> {
    return [...(this.tasks.get(taskId)?.webhooks?.values() ?? [])];
  }

  async saveWebhook(webhook: StoredWebhook): Promise<void> {
    const task = this.tasks.get(webhook.taskId);
    if (task) this.hook(task, webhook);
  }

  async advanceWebhook(
    from: Pick<StoredWebhook, 'taskId' | 'id' | 'lease'>,
    to: WebhookProgress,
  ): Promise<boolean> {
    const task = this.tasks.get(from.taskId);
    const webhook = task?.webhooks?.get(from.id);
    if (!task || webhook?.lease !== from.lease) return false;
    const { cursor, notes, dueAt, lease } = to;
    task.webhooks?.set(from.id, { ...webhook, cursor, notes, dueAt, lease });
    this.regroup(task);
    return true;
  }

  async deleteWebhook(taskId: string, id: string): Promise<void> {
    const task = this.tasks.get(taskId);
    const webhook = task?.webhooks?.get(id);
    if (!task || !webhook) return;
    task.webhooks?.delete(id);
    this.resize(task, -webhook.config.length);
    this.regroup(task);
  }

  async overdueWebhooks(agentIds: string[], now: number, limit: number): Promise<StoredWebhook[]> {
    const behind = [...this.hooked]
      .filter(({ head }) => agentIds.includes(head.agentId))
      .flatMap(({ head, webhooks }) =>
        [...(webhooks?.values() ?? [])].filter(({ cursor }) => cursor < head.version),
      );
    return due(behind, now, limit);
  }

  private write(write: TaskWrite): WriteResult | { outcome: 'full' } {
    const { taskId, after, entries, create, head, messageKey, webhook, alarmAt } = write;
    if (messageKey && this.messageKeys.has(messageKey)) return { outcome: 'duplicate' };
    let task = this.tasks.get(taskId);
    const follows =
      after === 'unfinished' ? task && !isFinal(task.head.state) : (task?.head.version ?? 0) === after;
    if (!follows) return { outcome: 'conflict' };
    if (!task) {
      if (this.pinned.tasks >= this.maxTasks || this.pinned.bytes >= this.maxBytes)
        return { outcome: 'full' };
      const first = { id: taskId, ...create, ...NEW_HEAD } as TaskHead;
      task = {
        head: first,
        assignees: [],
        summary: '',
        entries: [],
        bytes: 0,
        hasRun: false,
        isPinned: false,
      };
      this.tasks.set(taskId, task);
    }

    for (const entry of entries) {
      task.entries.push(entry);
      this.resize(task, Buffer.byteLength(entry));
    }
    const version = task.entries.length;
    // Faster than a spread, and every write comes through here.
    task.head = Object.assign({}, task.head, { version });
    if (head) change(task, head);
    task.hasRun ||= isActive(task.head.state);
    if (alarmAt !== undefined) this.alarms.set(task, alarmAt);
    if (messageKey) {
      this.messageKeys.set(messageKey, taskId);
      (task.messageKeys ??= []).push(messageKey);
    }
    if (webhook) this.hook(task, webhook);
    else this.regroup(task);
    return { outcome: 'written', version, hasWebhooks: Boolean(task.webhooks?.size) };
  }

  private hook(task: Kept, webhook: StoredWebhook): void {
    task.webhooks ??= new Map();
    const existing = task.webhooks.get(webhook.id);
    this.resize(task, webhook.config.length - (existing?.config.length ?? 0));
    task.webhooks.set(webhook.id, { ...(existing ?? webhook), config: webhook.config });
    this.regroup(task);
  }

  private resize(task: Kept, bytes: number): void {
    task.bytes += bytes;
    this.bytes += bytes;
    if (task.isPinned) this.pinned.bytes += bytes;
  }

  private regroup(task: Kept): void {
    const owes =
      task.webhooks !== undefined && [...task.webhooks.values()].some(({ dueAt }) => dueAt !== null);
    if (owes) this.hooked.add(task);
    else if (task.webhooks) this.hooked.delete(task);

    const line = this.lineFor(task, owes);
    line.join(task);
    this.pin(task, line === this.active || line === this.resting);
  }

  private pin(task: Kept, isPinned: boolean): void {
    const step = Number(isPinned) - Number(task.isPinned);
    task.isPinned = isPinned;
    this.pinned.tasks += step;
    this.pinned.bytes += step * task.bytes;
  }

  private lineFor({ head: { state, dueAt, alarmAt }, hasRun }: Kept, owesWebhook: boolean): Line<Kept> {
    if (isActive(state)) return dueAt === null ? this.resting : this.active;
    if (alarmAt !== undefined) return this.resting;
    if (!isFinal(state)) return hasRun ? this.resting : this.unstarted;
    return owesWebhook ? this.delivering : this.finished;
  }

  /** What was just written is spared, so that its caller can still read it. */
  private evict(writes: TaskWrite[]): void {
    const isFull = (): boolean => this.tasks.size > this.maxTasks || this.bytes > this.maxBytes;
    if (!isFull()) return;
    const spared = new Set(writes.map(({ taskId }) => taskId));
    const evicted: TaskHead[] = [];
    for (const line of [this.finished, this.delivering, this.unstarted]) {
      for (const task of line) {
        if (!isFull()) break;
        if (spared.has(task.head.id)) continue;
        this.drop(task);
        evicted.push(task.head);
      }
    }
    const ids = evicted.map(({ id }) => id);
    if (ids.length > 0) this.events?.onEvicted(ids, evicted);
  }

  private drop(task: Kept | undefined): void {
    if (!task) return;
    this.tasks.delete(task.head.id);
    this.pin(task, false);
    this.hooked.delete(task);
    this.alarms.forget(task);
    task.line?.leave(task);
    task.messageKeys?.forEach((key) => this.messageKeys.delete(key));
    this.bytes -= task.bytes;
  }

  private matching(filter: TaskFilter): TaskHead[] {
    const unfinished = filter.states?.every((state) => !isFinal(state));
    const candidates = unfinished
      ? [...this.active, ...this.resting, ...this.unstarted]
      : [...this.tasks.values()];
    return candidates.filter(matches(filter)).map(({ head }) => head);
  }
}

/** `task.head` is a new one, which nobody has seen yet. */
function change(task: Kept, changes: Partial<HeadChange>): void {
  for (const field of Object.keys(changes) as (keyof HeadChange)[]) {
    const holder: Partial<Record<keyof HeadChange, unknown>> =
      field === 'assignees' || field === 'summary' ? task : task.head;
    if (changes[field] !== undefined) holder[field] = changes[field];
  }
}

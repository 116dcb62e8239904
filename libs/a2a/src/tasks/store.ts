import type { TaskState } from '../wire/types.js';

/** One version of one skill. */
export interface SkillRef {
  id: string;
  version: number;
}

/** Who is to answer the question that a task waits with. */
export type AnsweredBy = 'caller' | 'person' | 'app';

/** Why a task needs an operator: it is stuck, it failed and was not retried, or a step could not be undone. */
export type Attention = 'stuck' | 'failed' | 'undo';

/** What is known about a task without reading its log. Times are milliseconds since 1970. */
export interface TaskHead {
  /** A UUID that starts with the time of creation. */
  id: string;
  agentId: string;
  /** Any text of any length: the caller may choose it. */
  contextId: string;
  /** `null` while the caller has not said which skill it wants. */
  skill: SkillRef | null;
  /** Any text of any length, or `null` for an anonymous caller. */
  callerId: string | null;
  /** Any text of any length, or `null` for a caller that has none. */
  tenant: string | null;
  state: TaskState;
  /** The time of the last change of status. */
  updatedAt: number;
  /** The number of entries in the log. */
  version: number;
  /** The token of the run that holds the task. */
  lease: string | null;
  /**
   * When an active task counts as abandoned, unless its lease is renewed. `null` for any other task,
   * and for one that sleeps: that is working, with a `lease` that starts with `wait:`.
   */
  dueAt: number | null;
  /** When the task, in whatever state, is next to be looked at. Absent when it has no alarm. */
  alarmAt?: number;
  /** `null` unless the task waits with a question. */
  answeredBy: AnsweredBy | null;
  attention: Attention | null;
}

/** The part of a head that a write can change, and two more things that a task is only found by. */
export interface HeadChange extends Omit<TaskHead, 'id' | 'agentId' | 'contextId' | 'version' | 'alarmAt'> {
  /** Who may answer, as any texts of any length. The list is replaced as a whole, and is mostly empty. */
  assignees: string[];
  /** A few hundred characters at most, for `TaskFilter.text`. */
  summary: string;
}

/** Entries to add to one task's log. A store applies all of a write, or none of it. */
export interface TaskWrite {
  taskId: string;
  /**
   * The version that these entries follow; `0` creates the task. `'unfinished'` follows whatever is
   * there, provided that the task is not in a final state, so that a busy run cannot outpace a cancel.
   */
  after: number | 'unfinished';
  /** One or more JSON texts. They are well-formed Unicode, and hold no NUL and no line break. */
  entries: string[];
  /** Present when `after` is `0`. */
  create?: Pick<TaskHead, 'agentId' | 'contextId'>;
  /**
   * Fields that are left out keep their value, also in a write to a finished task. A new task has a `state` and an
   * `updatedAt`, and what it leaves out is `null` or empty.
   */
  head?: Partial<HeadChange>;
  /** An ASCII digest of the message in this write. No two writes with the same key succeed. */
  messageKey?: string;
  /** A webhook to save with the entries, as `saveWebhook` would. */
  webhook?: StoredWebhook;
  /** Replaces the task's alarm; `null` removes it, and left out it stays. */
  alarmAt?: number | null;
}

/** What became of a write. Where it is both a duplicate and a conflict, either may be reported. */
export type WriteResult =
  /** `version` is the task's new one. `hasWebhooks` may be true needlessly, but is never false wrongly. */
  | { outcome: 'written'; version: number; hasWebhooks: boolean }
  /** The task is not where `after` says, or is gone. */
  | { outcome: 'conflict' }
  /** The `messageKey` is taken. */
  | { outcome: 'duplicate' };

/** Which tasks. Every field that is given must match. A page for any one of them but `text` and `skills` needs an index. */
export interface TaskFilter {
  agentId?: string;
  contextId?: string;
  /** `null` matches the tasks of anonymous callers. */
  callerId?: string | null;
  /** `null` matches the tasks that have none. */
  tenant?: string | null;
  states?: readonly TaskState[];
  /** Any of these. An entry with no `version` matches every version, and `null` the tasks with no skill. */
  skills?: readonly ({ id: string; version?: number } | null)[];
  /** Inclusive. */
  updatedFrom?: number;
  /** Exclusive. */
  updatedBefore?: number;
  answeredBy?: AnsweredBy;
  /** Any of these. */
  assignees?: readonly string[];
  /** Any of these. */
  attention?: readonly Attention[];
  /** Occurs in the summary, in any case. No character is a wildcard. */
  text?: string;
}

/** A page of a listing, which is ordered by `updatedAt` and then by `id`, both descending. */
export interface TaskPage {
  limit: number;
  /** The last task of the page before. */
  after?: Pick<TaskHead, 'updatedAt' | 'id'>;
  /** Orders both ascending instead. */
  oldestFirst?: boolean;
}

/** How far a webhook's deliveries have come. */
export interface WebhookProgress {
  /** The version of the task up to which all is delivered. */
  cursor: number;
  /** The engine's notes on the delivery under way, as JSON text. */
  notes: string;
  /** Nobody delivers before this time. `null` once there is nothing left to deliver, for good. */
  dueAt: number | null;
  /** Changes with every update, so that two deliverers cannot both win. */
  lease: string;
}

/** A webhook on a task. */
export interface StoredWebhook extends WebhookProgress {
  taskId: string;
  /** Any text of any length: the caller may choose it. */
  id: string;
  /** The URL and the credentials, as JSON text. */
  config: string;
}

/**
 * Keeps tasks, each as a head and an ordered log of entries that the store need not understand.
 * A method that cannot reach its storage rejects promptly. `describeTaskStore` tests the rest.
 */
export interface TaskStore {
  /** Connects and migrates. A store that drops tasks by itself reports them to `onEvicted`. */
  open(events: { onEvicted(taskIds: string[], heads: TaskHead[]): void }): Promise<void>;
  close(): Promise<void>;

  /**
   * Applies the writes as if one by one, and resolves once they are stored, to a result for each.
   * One that is refused does not hold back the others. A store with no room may refuse a new task as `full`.
   */
  append(writes: TaskWrite[]): Promise<(WriteResult | { outcome: 'full' })[]>;
  /**
   * The entries that follow version `after`, in order. It may stop once it has `maxBytes`, but gives
   * at least one entry if there is one. For an unknown task there are none.
   */
  read(taskId: string, after: number, maxBytes: number): Promise<string[]>;
  /** The heads of those tasks that exist, in any order. */
  heads(taskIds: string[]): Promise<TaskHead[]>;
  /** The task whose write had this `messageKey`. */
  findMessage(messageKey: string): Promise<string | undefined>;
  list(filter: TaskFilter, page: TaskPage): Promise<TaskHead[]>;
  /** How many tasks match, for each version of each skill that has any. */
  count(filter: TaskFilter): Promise<{ skill: SkillRef | null; count: number }[]>;
  /**
   * Deletes the tasks with their logs, message keys and webhooks. With `overwrite`, a store that has files of its own
   * then clears them of all that deleted tasks have left there, however slow that is.
   */
  remove(taskIds: string[], options?: { overwrite: boolean }): Promise<void>;

  /** Sets `dueAt` on each active task whose `lease` is still the given one. */
  renew(leases: Pick<TaskHead, 'id' | 'lease'>[], dueAt: number): Promise<void>;
  /** The tasks of these agents whose `dueAt` is `now` or earlier, the earliest first. */
  overdue(agentIds: string[], now: number, limit: number): Promise<TaskHead[]>;

  /**
   * The tasks of these agents whose alarm is at `now` or earlier, the earliest first. Each one's alarm moves
   * to `until` in the same step, so that nobody else takes it meanwhile; its head has the time from before.
   * It is called several times a second, so with nothing due it must be cheap and write nothing.
   *
   * It passes over the tasks of those in `except`, who have had their turn. One with a `tenant` stands for all of that
   * tenant's tasks, and one without for the tasks that have no tenant and its `callerId`.
   */
  takeAlarms(
    agentIds: string[],
    now: number,
    until: number,
    limit: number,
    except?: readonly Pick<TaskHead, 'tenant' | 'callerId'>[],
  ): Promise<TaskHead[]>;
  /** Replaces the alarm, or removes it for `null`, if the task is still at that version, and says whether it did. */
  setAlarm(task: Pick<TaskHead, 'id' | 'version'>, at: number | null): Promise<boolean>;

  /** The task's webhooks, in any order. */
  webhooks(taskId: string): Promise<StoredWebhook[]>;
  /** Adds the webhook or, where its id exists, replaces only its `config`. Does nothing if the task is gone. */
  saveWebhook(webhook: StoredWebhook): Promise<void>;
  /** Stores the new progress if the webhook still has the lease in `from`, and says whether it did. */
  advanceWebhook(from: Pick<StoredWebhook, 'taskId' | 'id' | 'lease'>, to: WebhookProgress): Promise<boolean>;
  deleteWebhook(taskId: string, id: string): Promise<void>;
  /**
   * Webhooks on tasks of these agents whose `cursor` is below the task's version and whose `dueAt` is
   * `now` or earlier, the earliest first.
   */
  overdueWebhooks(agentIds: string[], now: number, limit: number): Promise<StoredWebhook[]>;
}

import type { ListTasksResponse, SendRequest, Task, TaskStatus } from '../../../../a2a/src/wire/types.js';
import { resultOf, rpcRequest, type Connection } from '../agent/rpc.js';
import { KnownTask } from './known-task.js';
import { skillIdOf } from './question.js';
import { isOpen, RecentTasks } from './recent-tasks.js';
import { summaryOf } from './summary.js';
import { TaskSession } from './task-session.js';
import { readStandInId } from './unconfirmed.js';

const REDRAW_MS = 30;
const LISTED = 10;

/** All that the console knows: the task on show, the conversation, and the recent tasks. A store for React. */
export class ConsoleState {
  session?: TaskSession;
  /** The last context that the agent confirmed. A request that fails leaves it as it is. */
  contextId?: string;
  readonly recent: RecentTasks;

  private connection: Connection;
  private connected = new AbortController();
  private readonly noted = new WeakSet<TaskStatus>();
  private readonly listeners = new Set<() => void>();
  private revision = 0;
  private redrawDue = false;

  /** `onTask` hears the id of the task on show, whenever that changes. */
  constructor(
    endpoint: string,
    private readonly onTask: (id: string | undefined) => void,
  ) {
    this.connection = { url: endpoint, headers: [] };
    this.recent = new RecentTasks(endpoint);
    addEventListener('storage', () => this.changed());
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  readonly getRevision = (): number => this.revision;

  /** With other credentials, other tasks can be read. */
  connect(connection: Connection): void {
    this.connection = connection;
    this.connected.abort();
    this.connected = new AbortController();
    this.session?.resume();
    void this.refreshRecent(this.connected.signal);
  }

  /** Shows this task, or none. */
  open(taskId: string | undefined): void {
    if (taskId === this.session?.id) return;
    this.show(taskId === undefined ? undefined : this.newSession(taskId));
    this.session?.resume();
  }

  /** Sends a message, unless one is on its way, and gives its id. One with a `taskId` answers the task on show. */
  send(request: SendRequest): string | undefined {
    if (this.session?.delivery?.phase === 'sending') return undefined;
    const twin = this.session?.twinOf(request);
    const { message } = twin ?? request;
    if (!twin && !message.taskId) this.show(this.newSession());
    this.session?.send(twin ?? request);
    const id = this.session?.id;
    if (id && readStandInId(id)) {
      const skillId = message.metadata?.skillId as string | undefined;
      this.recent.note({ id, skillId, timestamp: new Date().toISOString() });
      this.recent.summaries.set(id, summaryOf(message));
    }
    return message.messageId;
  }

  forgetRecent(): void {
    this.recent.clear();
    this.changed();
  }

  private newSession(taskId?: string): TaskSession {
    let lastId = taskId;
    const onChange = (session: TaskSession): void => {
      const { id, task, delivery } = session;
      const before = lastId;
      lastId = id;
      if (before && before !== id) this.recent.remove(before);
      if (task.status && !this.noted.has(task.status)) {
        this.noted.add(task.status);
        this.note(task);
      }
      if (session === this.session) {
        this.contextId = task.contextId ?? this.contextId;
        if (id !== before) this.onTask(id);
      } else if (delivery?.phase !== 'sending') session.close();
      this.changed();
    };
    return new TaskSession(() => this.connection, onChange, taskId);
  }

  private show(session: TaskSession | undefined): void {
    // One that is still sending is heard out, so that its task gets into the list.
    if (this.session?.delivery?.phase !== 'sending') this.session?.close();
    this.session = session;
    this.onTask(session?.id);
    this.changed();
  }

  private note(task: KnownTask): void {
    const { id, status } = task;
    if (!id || !status) return;
    this.recent.note({
      id,
      state: status.state,
      timestamp: status.timestamp ?? '',
      skillId: skillIdOf(task),
    });
    const [request] = task.received;
    if (request && !this.recent.summaries.has(id)) this.recent.summaries.set(id, summaryOf(request));
  }

  /** What cannot be read stays listed as it was: other credentials may open it. */
  private async refreshRecent(signal: AbortSignal): Promise<void> {
    const ask = <T>(method: string, params: object): Promise<T | undefined> =>
      resultOf<T>(this.connection, rpcRequest(method, params), signal).catch(() => undefined);
    const note = (snapshot: Task): void => {
      const task = new KnownTask();
      task.apply({ task: snapshot });
      this.note(task);
      this.changed();
    };
    const { tasks = [] } = (await ask<ListTasksResponse>('ListTasks', { pageSize: LISTED })) ?? {};
    tasks.forEach(note);
    for (const recent of this.recent.list()) {
      const { id } = recent;
      if (readStandInId(id) || tasks.some((listed) => listed.id === id)) continue;
      const task = (isOpen(recent) || !this.recent.summaries.has(id)) && (await ask<Task>('GetTask', { id }));
      if (task) note(task);
    }
  }

  /** A stream can bring thousands of events a second, so they share a redraw. */
  private changed(): void {
    if (this.redrawDue) return;
    this.redrawDue = true;
    setTimeout(() => {
      this.redrawDue = false;
      this.revision++;
      for (const listener of this.listeners) listener();
    }, REDRAW_MS);
  }
}

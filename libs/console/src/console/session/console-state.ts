import { isFinal } from '../../../../a2a/src/wire/states.js';
import type { ListTasksResponse, SendRequest, Task, TaskStatus } from '../../../../a2a/src/wire/types.js';
import { resultOf, rpcRequest, type Connection } from '../agent/rpc.js';
import { skillIdOf } from './question.js';
import { RecentTasks } from './recent-tasks.js';
import { TaskSession } from './task-session.js';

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
    if (taskId === this.session?.task.id) return;
    this.show(taskId === undefined ? undefined : this.newSession(taskId));
    this.session?.resume();
  }

  /** Sends a message, unless one is on its way. One with a `taskId` answers the task on show. */
  send(request: SendRequest): void {
    if (this.session?.delivery?.phase === 'sending') return;
    const twin = this.session?.twinOf(request);
    if (!twin && !request.message.taskId) this.show(this.newSession());
    this.session?.send(twin ?? request);
  }

  forgetRecent(): void {
    this.recent.clear();
    this.changed();
  }

  private newSession(taskId?: string): TaskSession {
    let shownId = taskId;
    const onChange = (session: TaskSession): void => {
      const { task, delivery } = session;
      const { id, status } = task;
      if (id && status && !this.noted.has(status)) {
        this.noted.add(status);
        this.recent.note({ id, status }, skillIdOf(task));
      }
      if (session === this.session) {
        this.contextId = task.contextId ?? this.contextId;
        if (id !== shownId) this.onTask((shownId = id));
      } else if (delivery?.phase !== 'sending') session.close();
      this.changed();
    };
    return new TaskSession(() => this.connection, onChange, taskId);
  }

  private show(session: TaskSession | undefined): void {
    // One that is still sending is heard out, so that its task gets into the list.
    if (this.session?.delivery?.phase !== 'sending') this.session?.close();
    this.session = session;
    this.onTask(session?.task.id);
    this.changed();
  }

  /** What cannot be read stays listed as it was: other credentials may open it. */
  private async refreshRecent(signal: AbortSignal): Promise<void> {
    const ask = <T>(method: string, params: object): Promise<T | undefined> =>
      resultOf<T>(this.connection, rpcRequest(method, { ...params, historyLength: 0 }), signal).catch(
        () => undefined,
      );
    const { tasks = [] } = (await ask<ListTasksResponse>('ListTasks', { pageSize: LISTED })) ?? {};
    for (const task of tasks) this.recent.note(task);
    this.changed();
    for (const { id, state } of this.recent.list()) {
      const task =
        !isFinal(state) && !tasks.some((listed) => listed.id === id) && (await ask<Task>('GetTask', { id }));
      if (task) this.recent.note(task);
    }
    this.changed();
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

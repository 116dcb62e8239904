import type { IncomingFile } from '../../content/incoming-file.js';
import type { MemoryResponse } from '../../platform/outbound/in-memory.js';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { isActive, isWaiting } from '../../wire/states.js';
import type { Part, Task, TaskEvent, TaskState, TaskStatus } from '../../wire/types.js';
import type { ChildTask, StatusMark, WatchedChild } from '../format/index.js';
import { isWarned, type TaskFold } from '../state/index.js';
import type { TaskContext } from '../task-context.js';

/** How long a task's end, or its cancel, waits to hear how far a child at another app has got. */
const LOOK_MS = 2000;

/** Who a child worked for. The task may have ended in another process, so there is no run to offer. */
export type ParentTask = Pick<TaskContext, 'id' | 'contextId' | 'caller' | 'metadata'>;

function asParent({ id, contextId, caller, request }: TaskFold): ParentTask {
  return { id, contextId, caller, metadata: request.metadata ?? {} };
}

/** How a task that has no run reaches its children at one agent. */
export interface ChildAccess {
  /** Gives the state that the child is then in, or none if it is gone, and whether its agent has refused. */
  cancel(taskId: string, parent: ParentTask): Promise<{ state?: TaskState; isRefused?: boolean }>;
  /** `undefined` while the agent cannot be reached. Rejects where asking again would not help. */
  get(taskId: string, parent: ParentTask, signal?: AbortSignal): Promise<Task | undefined>;
}

/** One of the app's agents, as a client in the same process reaches it. */
export interface OwnAgent {
  readonly path: string;
  card(): Promise<object>;
  /** Whether this task's run has a request whose headers a call would carry. */
  isLive(parent: ParentTask): boolean;
  /** Ends the task's run, so that it goes on with its caller's next request. `client` is the name of the one that needs it. */
  awaitRequest(parent: ParentTask, client: string): never;
  /** All the headers of a request that is about to be made: these, over those of the parent's live request. */
  headersFor(given: Record<string, string>, parent?: ParentTask): Promise<Record<string, string>>;
  /** Makes a request to the agent's path, through all that protects it. It has the address of the parent's live one. */
  post(sent: {
    headers: Record<string, string>;
    body?: string;
    parent?: ParentTask;
  }): Promise<MemoryResponse>;
  fileOf(part: Part): IncomingFile;
  // No guard sees these three, so they are only for a task that is known to be the asker's child.
  get(taskId: string): Promise<Task>;
  cancel(taskId: string): Promise<Task>;
  /** A snapshot, and what follows it until the task ends or asks. */
  follow(taskId: string): Promise<AsyncIterableIterator<TaskEvent[]>>;
}

/** The agent clients of one app, by name. */
export class Peers {
  /** Those made with `connectAgent`, which belong to no app. They serve one that has no client of their name. */
  static readonly unowned = new Peers();
  /** The ids of the app's own agents that its clients name, and each such agent once the app has found its skills. */
  readonly ownAgents = new Map<string, OwnAgent | undefined>();
  private readonly byName = new Map<string, ChildAccess>();

  add(name: string, access: ChildAccess): void {
    this.byName.set(name, access);
  }

  async cancel(parent: TaskFold, { peer, taskId }: ChildTask): ReturnType<ChildAccess['cancel']> {
    const access = this.find(peer);
    if (!access) throw new Error('this process has no client for it');
    return access.cancel(taskId, asParent(parent));
  }

  /** Whether the parent's handler would get further: the child has ended or asks, or no longer asks what the parent does. */
  async hasNews(parent: TaskFold, { peer, taskId, seen }: WatchedChild): Promise<boolean> {
    const asks = isWaiting(parent.status.state);
    const access = this.find(peer);
    // A run finds the client, and reports an error. But no such trouble takes a question from its caller.
    if (!access) return !asks;
    return access.get(taskId, asParent(parent)).then(
      (task) => task !== undefined && !isStill(task.status, seen) && (asks || !isActive(task.status.state)),
      () => !asks,
    );
  }

  /** Whether the parent's open child of this id says in time that it has come to a commit. */
  async saysCommitted(parent: TaskFold, taskId: string): Promise<boolean> {
    const { peer = '' } = [...parent.journal.children.values()].find((one) => one.taskId === taskId) ?? {};
    const signal = AbortSignal.timeout(LOOK_MS);
    const asked = this.find(peer)?.get(taskId, asParent(parent), signal);
    return isCommitted(asked && (await untilAborted(asked, signal).catch(() => undefined)));
  }

  private find(name: string): ChildAccess | undefined {
    return this.byName.get(name) ?? Peers.unowned.byName.get(name);
  }
}

/** Whether another agent's task says that it has come to a point of no return, or that its work may be done. */
export function isCommitted(task: Task | undefined): boolean {
  return task?.metadata?.committed === true || isWarned(task?.status);
}

export function markOf({ state, timestamp, message }: TaskStatus): StatusMark {
  return { state, timestamp, messageId: message?.messageId };
}

/** Whether it is the very status that was marked, as opposed to one that says the same. */
export function isStill(status: TaskStatus, mark: StatusMark | undefined): boolean {
  const { state, timestamp, messageId } = markOf(status);
  return state === mark?.state && timestamp === mark.timestamp && messageId === mark.messageId;
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { A2aError } from '../../wire/errors.js';
import type { Commit } from '../state/index.js';
import type { TaskHead } from '../store.js';

export interface Watcher {
  /** This process wrote to the task. */
  onCommit(commit: Commit): void;
  /** The task was looked up, in case another process wrote to it. `undefined` if it is gone. */
  onHead(head: TaskHead | undefined): void;
  /** The task could not be looked up. */
  onStoreFailure?(error: A2aError): void;
  /** The app is closing. */
  onClose?(): void;
}

const IDS_PER_QUERY = 500;

/** Who in this process follows which task. */
export class Watchers {
  /** Called whenever a reader comes, as opposed to a run. */
  onReader: (() => void) | undefined;
  private readonly byTask = new Map<string, Set<Watcher>>();
  private closed = false;

  constructor(private readonly heads: (ids: string[]) => Promise<TaskHead[]>) {}

  add(taskId: string, watcher: Watcher): void {
    const watchers = this.byTask.get(taskId);
    if (watchers) watchers.add(watcher);
    else this.byTask.set(taskId, new Set([watcher]));
    if (this.closed) watcher.onClose?.();
  }

  delete(taskId: string, watcher: Watcher): void {
    const watchers = this.byTask.get(taskId);
    if (watchers?.delete(watcher) && watchers.size === 0) this.byTask.delete(taskId);
  }

  notify(commit: Commit): void {
    this.byTask.get(commit.task.id)?.forEach((watcher) => watcher.onCommit(commit));
  }

  /** Looks up these tasks, or all that are watched. A store that is away is simply asked again next time. */
  async check(taskIds?: string[]): Promise<void> {
    const ids = taskIds?.filter((id) => this.byTask.has(id)) ?? [...this.byTask.keys()];
    for (let start = 0; start < ids.length; start += IDS_PER_QUERY) {
      // A store that answers at once would otherwise hold the event loop for all of them.
      if (start > 0) await nextTurn();
      const some = ids.slice(start, start + IDS_PER_QUERY);
      // A watcher that comes during the query may know more than its answer.
      const asking = some.map((id) => [...(this.byTask.get(id) ?? [])]);
      const heads = await this.heads(some).catch((error: A2aError) => {
        for (const watcher of asking.flat()) watcher.onStoreFailure?.(error);
      });
      if (!heads) return;
      const byId = new Map(heads.map((head) => [head.id, head]));
      some.forEach((id, index) => asking[index]?.forEach((watcher) => watcher.onHead(byId.get(id))));
    }
  }

  close(): void {
    this.closed = true;
    for (const watchers of this.byTask.values()) watchers.forEach((watcher) => watcher.onClose?.());
  }
}

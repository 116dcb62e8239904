import { isFinal } from '../../../../a2a/src/wire/states.js';
import type { TaskState } from '../../../../a2a/src/wire/types.js';

const KEPT = 20;

/** Enough to list a task and to open it again. Nothing that was said is stored. */
export interface RecentTask {
  id: string;
  /** Absent for a request that the agent has not confirmed. */
  state?: TaskState;
  /** Of the last change of status. */
  timestamp: string;
  skillId?: string;
}

export function isOpen({ state }: RecentTask): boolean {
  return state !== undefined && !isFinal(state);
}

/** The tasks that this browser has seen, in any tab. An agent lists no tasks for an anonymous caller. */
export class RecentTasks {
  /** What each task's request said. In memory only, since it may take credentials to read. */
  readonly summaries = new Map<string, string>();
  private readonly key: string;
  private known: RecentTask[] = [];

  constructor(endpoint: string) {
    this.key = `nest-a2a:recent:${endpoint}`;
  }

  /** Open tasks, and then ended ones, each the latest first. */
  list(): RecentTask[] {
    try {
      this.known = JSON.parse(localStorage.getItem(this.key) ?? '[]') as RecentTask[];
    } catch {
      // A browser may deny a page its storage. The list then lasts as long as the page.
    }
    return this.known;
  }

  note({ id, state, timestamp, skillId }: RecentTask): void {
    const before = this.list().find((task) => task.id === id);
    if (before && before.timestamp > timestamp) return;
    const noted = { id, state, timestamp, skillId: skillId ?? before?.skillId };
    this.save([noted, ...this.known.filter((task) => task.id !== id)]);
  }

  remove(id: string): void {
    this.summaries.delete(id);
    this.save(this.list().filter((task) => task.id !== id));
  }

  clear(): void {
    this.summaries.clear();
    this.save([]);
  }

  /** A task that is still open is the last to be forgotten. */
  private save(tasks: RecentTask[]): void {
    const byTime = (a: RecentTask, b: RecentTask): number => b.timestamp.localeCompare(a.timestamp);
    this.known = tasks
      .toSorted((a, b) => Number(isOpen(b)) - Number(isOpen(a)) || byTime(a, b))
      .slice(0, KEPT);
    try {
      localStorage.setItem(this.key, JSON.stringify(this.known));
    } catch {
      // As in `list`.
    }
  }
}

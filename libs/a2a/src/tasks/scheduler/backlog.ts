import { Logger } from '@nestjs/common';

const REPORT_MS = 60_000;

/** Tells the log of the tasks that this process has had to leave as they are: each cause once a minute. */
export class Backlog {
  private readonly counts = new Map<string, { count: number; taskId: string }>();
  private readonly reportedAt = new Map<string, number>();
  private readonly logger = new Logger('A2A');

  constructor(private readonly what: string) {}

  add(taskId: string, cause: string): void {
    this.counts.set(cause, { count: (this.counts.get(cause)?.count ?? 0) + 1, taskId });
  }

  report(): void {
    for (const [cause, { count, taskId }] of this.counts) {
      if (Date.now() - (this.reportedAt.get(cause) ?? 0) < REPORT_MS) continue;
      this.reportedAt.set(cause, Date.now());
      this.logger.warn(`${count} of the tasks that ${this.what} (such as ${taskId}) must wait. ${cause}`);
    }
    this.counts.clear();
  }
}

/** Each keeps a task's fold until its work is done, and one can be as large as `limits.taskBytes`. */
const AT_ONCE = 4;

/** Does the work for each task, and goes on past failures. */
export async function fewAtATime<T>(tasks: T[], work: (task: T) => Promise<unknown>): Promise<void> {
  const left = tasks.values();
  const worker = async (): Promise<void> => {
    for (const task of left) await work(task).catch(() => undefined);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

import { setTimeout as sleep } from 'node:timers/promises';
import { A2aError } from '../../wire/errors.js';
import { isActive } from '../../wire/states.js';
import type { Entry } from '../format/index.js';
import type { Commit } from '../state/index.js';
import type { Page, TaskLog, Watcher } from '../log/index.js';
import type { TaskHead } from '../store.js';

/** All that a slow reader holds. The rest waits in the store. */
export const PAGE_BYTES = 512 * 1024;

export function taskNotFound(): A2aError {
  return new A2aError('TaskNotFound', 'Task not found.');
}

export function shuttingDown(): A2aError {
  return new A2aError('Unavailable', 'The agent is shutting down. Try again shortly.');
}

/** A reader's place in one task's log. Entries written here reach it directly; any others it reads from the store. */
export class Cursor implements Watcher {
  private page: Page = { entries: [], bytes: 0 };
  /** The log is at least this long. */
  private known: number;
  private wake: (() => void) | undefined;
  private failure: A2aError | undefined;
  private closed = false;

  /** `patient` readers wait for a store that is away; others fail. */
  constructor(
    private readonly log: TaskLog,
    private readonly taskId: string,
    private version: number,
    private readonly patient = true,
  ) {
    this.known = version;
    log.watchers.add(taskId, this);
    log.watchers.onReader?.();
  }

  /** For a cursor made after its version was read: finds out what was written in between. */
  catchUp(): this {
    this.log.head(this.taskId).then(
      (head) => this.onHead(head),
      () => undefined,
    );
    return this;
  }

  /** The next entries, or `undefined` once the cursor is closed. */
  async next(): Promise<Page | undefined> {
    while (!this.closed) {
      const page = this.page.entries.length > 0 || this.known <= this.version ? this.page : await this.read();
      if (page.entries.length > 0) {
        this.page = { entries: [], bytes: 0 };
        this.version += page.entries.length;
        return page;
      }
      if (this.failure) throw this.failure;
      if (this.known <= this.version) await new Promise<void>((resolve) => (this.wake = resolve));
    }
    return undefined;
  }

  close(): void {
    this.closed = true;
    this.log.watchers.delete(this.taskId, this);
    this.wake?.();
  }

  onCommit({ entries, bytes, version }: Commit): void {
    const { page } = this;
    const fresh = version - this.version - page.entries.length;
    if (fresh === entries.length && page.bytes + bytes <= PAGE_BYTES) {
      for (const entry of entries) page.entries.push(entry);
      page.bytes += bytes;
    }
    this.learn(version);
  }

  onHead(head: TaskHead | undefined): void {
    if (head) this.learn(head.version);
    else this.fail(taskNotFound());
  }

  onStoreFailure(error: A2aError): void {
    if (!this.patient) this.fail(error);
  }

  onClose(): void {
    this.fail(shuttingDown());
  }

  private learn(version: number): void {
    if (version <= this.known) return;
    this.known = version;
    this.wake?.();
  }

  private fail(error: A2aError): void {
    this.failure = error;
    this.wake?.();
  }

  private async read(): Promise<Page> {
    try {
      const page = await this.log.read(this.taskId, this.version, PAGE_BYTES);
      if (page.entries.length === 0) this.failure = taskNotFound();
      return page;
    } catch (error) {
      if (!this.patient) throw error;
      await sleep(500);
      return { entries: [], bytes: 0 };
    }
  }
}

/** The version at which the task next ends, asks or is stuck, for a cursor that stands at `version`; or else at which it was closed. */
export async function untilSettled(cursor: Cursor, version: number): Promise<number> {
  const settles = (entry: Entry): boolean =>
    entry.type === 'stuck' || (entry.type === 'status' && !isActive(entry.status.state));
  for (let page = await cursor.next(); page; page = await cursor.next()) {
    const index = page.entries.findIndex(settles);
    if (index >= 0) return version + index + 1;
    version += page.entries.length;
  }
  return version;
}

import { open, type FileHandle } from 'node:fs/promises';

/**
 * Waits for the disk off the event loop. `synchronous = FULL` adds one thing to `NORMAL`, an fsync of the write-ahead
 * log at each commit, and the whole process would stand still for it. SQLite holds no lock on that file, so it is safe
 * to open a second time.
 */
export class WalSync {
  /**
   * Resolves once all commits so far are on the disk. After one failure it always rejects: the system may have dropped
   * the pages, and a log with a hole loses all that follows it.
   */
  synced: Promise<void> = Promise.resolve();
  private isQueued = false;

  static async open(databaseFile: string): Promise<WalSync> {
    return new WalSync(await open(`${databaseFile}-wal`, 'r+'));
  }

  private constructor(private readonly file: FileHandle) {}

  /** An fsync that has begun may miss this commit, so it waits for the next, which it shares with others. */
  committed(): void {
    if (this.isQueued) return;
    this.isQueued = true;
    this.synced = this.synced.then(async () => {
      this.isQueued = false;
      await this.file.datasync().catch((cause: Error) => {
        throw new Error(`The disk has refused a write: ${cause.message}. Mend it, and restart the app.`, {
          cause,
        });
      });
    });
  }

  async close(): Promise<void> {
    // Those who wrote have heard of a failure.
    await this.synced.catch(() => undefined);
    await this.file.close();
  }
}

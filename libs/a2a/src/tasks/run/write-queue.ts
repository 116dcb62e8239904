import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Append, TaskWriter } from '../state/index.js';
import type { TaskLog } from '../log/index.js';
import { LEASE_MS } from '../timing.js';

export interface RunWriterEvents {
  /** Another writer has the task now: it was canceled or taken over. */
  onLost(): void;
  /** The store is away. The write is kept and tried again. */
  onStall(): void;
}

/**
 * Takes a run's entries to the store, one write at a time. Each write names the version it follows, and a
 * cancel or a takeover moves the version on, so a run that has lost its task can write nothing.
 */
export class RunWriter {
  /** The write under way. */
  current: Append | undefined;
  private lost = false;
  private writing = false;
  private next: { promise: Promise<boolean>; resolve(stored: boolean): void } | undefined;
  private underWay: Promise<boolean> | undefined;

  /** Without a log nothing is stored, as for a skill that answers with a bare message. */
  constructor(
    private readonly writer: TaskWriter,
    private readonly log: Pick<TaskLog, 'append' | 'confirm'> | undefined,
    private readonly events: RunWriterEvents,
  ) {}

  /** Resolves once all that was added so far is stored: to `false` if it never will be. */
  flush(): Promise<boolean> {
    if (this.lost) return Promise.resolve(false);
    if (!this.writer.hasPending) return this.underWay ?? Promise.resolve(true);
    if (!this.next) {
      let resolve!: (stored: boolean) => void;
      this.next = { promise: new Promise((settle) => (resolve = settle)), resolve };
    }
    const { promise } = this.next;
    if (!this.writing) void this.writeAll();
    return promise;
  }

  /** Writes nothing more. */
  abandon(): void {
    this.lost = true;
    this.next?.resolve(false);
  }

  private async writeAll(): Promise<void> {
    this.writing = true;
    while (this.next && !this.lost) {
      const waiters = this.next;
      const stored = await this.write(() => {
        this.next = undefined;
        this.underWay = waiters.promise;
        return this.writer.take();
      });
      this.current = this.underWay = undefined;
      waiters.resolve(stored);
      if (!stored) {
        this.abandon();
        this.events.onLost();
      }
    }
    this.writing = false;
  }

  private async write(take: () => Append): Promise<boolean> {
    const prepare = (): Append => (this.current ??= take());
    if (!this.log) {
      await nextTurn();
      prepare();
      return true;
    }
    for (let attempt = 0; !this.lost; attempt++) {
      try {
        const { outcome } = await this.log.append(prepare);
        // The answer to an earlier attempt may have been lost, though its write was not.
        return outcome === 'written' || (attempt > 0 && (await this.log.confirm(prepare())));
      } catch {
        this.events.onStall();
        await sleep(Math.min(100 * 2 ** attempt, 1000));
        // The lease is renewed meanwhile, and an old date would undo that.
        const head = this.current?.write.head;
        if (head?.dueAt) head.dueAt = Date.now() + LEASE_MS;
      }
    }
    return false;
  }
}

import { A2aError } from '../../wire/errors.js';
import { MIB } from '../../wire/limits.js';
import { inEmptyContext } from '../empty-context.js';
import { yieldBeforeBlocking, SMALL_BYTES } from '../../platform/back-pressure/index.js';
import type { Append } from '../state/index.js';
import type { TaskStore, WriteResult } from '../store.js';

interface Waiting {
  prepare(): Append;
  resolve(result: WriteResult): void;
  reject(error: unknown): void;
}

interface Prepared {
  append: Append;
  waiting: Waiting;
}

const FULL = 'The task store is full of tasks that have not ended. Try again later.';
/** One is stored while the next is made. More would only be smaller, and a batch costs as much as many writes. */
const BATCHES_IN_FLIGHT = 2;
const WRITES_PER_BATCH = 500;
const BYTES_PER_BATCH = 4 * MIB;

/** Groups the writes of one tick into batches. Large writes go one by one beside those, so that no small one waits for them. */
export class WriteBatches {
  private waiting: Waiting[] = [];
  private scheduled = false;
  private inFlight = 0;
  private readonly large: (Prepared & { since: number })[] = [];
  private isWritingLarge = false;

  constructor(
    private readonly store: Pick<TaskStore, 'append'>,
    private readonly onWritten: (append: Append, result: WriteResult & { outcome: 'written' }) => void,
  ) {}

  add(prepare: () => Append): Promise<WriteResult> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ prepare, resolve, reject });
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.scheduled || this.inFlight >= BATCHES_IN_FLIGHT || this.waiting.length === 0) return;
    this.scheduled = true;
    // A batch belongs to no request, and nor do those who hear of its writes.
    inEmptyContext(() => setImmediate(() => void this.flush()));
  }

  private async flush(): Promise<void> {
    const batch = this.nextBatch();
    this.scheduled = false;
    this.inFlight += 1;
    this.schedule();
    if (this.large.length > 0 && !this.isWritingLarge) void this.writeLarge();
    if (batch.length > 0) await this.write(batch, () => this.waiting.splice(0));
    this.inFlight -= 1;
    this.schedule();
  }

  private nextBatch(): Prepared[] {
    const batch: Prepared[] = [];
    let [taken, bytes] = [0, 0];
    for (const waiting of this.waiting) {
      if (batch.length === WRITES_PER_BATCH || bytes >= BYTES_PER_BATCH) break;
      taken += 1;
      try {
        const append = waiting.prepare();
        if (append.bytes > SMALL_BYTES) this.large.push({ append, waiting, since: Date.now() });
        else {
          batch.push({ append, waiting });
          bytes += append.bytes;
        }
      } catch (error) {
        waiting.reject(error);
      }
    }
    this.waiting.splice(0, taken);
    return batch;
  }

  private async writeLarge(): Promise<void> {
    this.isWritingLarge = true;
    for (let next = this.large.shift(); next; next = this.large.shift()) {
      await yieldBeforeBlocking();
      // The lease that it carries must not have run out while it waited.
      const { head } = next.append.write;
      if (head?.dueAt) head.dueAt += Date.now() - next.since;
      await this.write([next], () => this.large.splice(0).map(({ waiting }) => waiting));
    }
    this.isWritingLarge = false;
  }

  private async write(batch: Prepared[], takeRest: () => Waiting[]): Promise<void> {
    try {
      const results = await this.store.append(batch.map(({ append }) => append.write));
      batch.forEach(({ append, waiting }, index) => {
        const result = results[index]!;
        if (result.outcome === 'full') return waiting.reject(new A2aError('Unavailable', FULL));
        if (result.outcome === 'written') this.onWritten(append, result);
        waiting.resolve(result);
      });
    } catch (error) {
      // Those queued behind a failure would only wait as long again to hear the same.
      for (const waiting of [...batch.map((one) => one.waiting), ...takeRest()]) waiting.reject(error);
    }
  }
}

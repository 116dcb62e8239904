import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../../wire/limits.js';
import { isFromOutside } from '../format/index.js';
import type { Append, TaskWriter } from '../state/index.js';
import { LEASE_MS } from '../timing.js';
import type { RunServices } from './services.js';

export interface WriteQueueEvents {
  /** Another writer has the task now: it was canceled or taken over. */
  onLost(): void;
  /** The store is away. The write is kept and tried again. */
  onStall(): void;
  /** The app has given the task an event, which the fold now has. */
  onEvents(): void;
}

/**
 * Takes a run's entries to the store, one write at a time. Each write names the version it follows, and a
 * cancel or a takeover moves the version on, so a run that has lost its task can write nothing. Events move it
 * on too, but they mean the same wherever they stand in the log, so a write is simply put after them.
 */
export class WriteQueue {
  /** The write under way. */
  current: Append | undefined;
  /** A message key for the next write, which goes without it if it is taken. */
  bid: string | undefined;
  private lost = false;
  private writing = false;
  /** The log is at least this long. */
  private known = 0;
  private next: { promise: Promise<boolean>; resolve(stored: boolean): void } | undefined;
  private underWay: Promise<boolean> | undefined;

  /** Without `services` nothing is stored, as for a skill that answers with a bare message. */
  constructor(
    private readonly writer: TaskWriter,
    private readonly services: Pick<RunServices, 'log' | 'alarms'> | undefined,
    private readonly events: WriteQueueEvents,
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

  /** The log has reached this version, perhaps through events that the run has not seen. */
  learn(version: number): void {
    this.known = Math.max(this.known, version);
    if (!this.writing && this.known > this.writer.after) void this.writeAll();
  }

  /** Writes nothing more. */
  abandon(): void {
    this.lost = true;
    this.next?.resolve(false);
  }

  private async writeAll(): Promise<void> {
    this.writing = true;
    while (!this.lost && (this.next || this.known > this.writer.after)) {
      if (this.next) await this.writeNext(this.next);
      // Whatever else is there, the next write or the next look at the task's head finds out.
      else if ((await this.takeEvents(this.writer.after).catch(() => 0)) === 0) this.known = 0;
    }
    this.writing = false;
  }

  private async writeNext(waiters: NonNullable<WriteQueue['next']>): Promise<void> {
    const stored = await this.write(() => {
      this.next = undefined;
      this.underWay = waiters.promise;
      const append = this.writer.take();
      this.services?.alarms.addTo(append, this.writer.fold);
      return append;
    });
    this.current = this.underWay = undefined;
    waiters.resolve(stored);
    if (stored) return;
    this.abandon();
    this.events.onLost();
  }

  private async write(take: () => Append): Promise<boolean> {
    let isBid = false;
    const prepare = (): Append => {
      if (this.current) return this.current;
      const { write } = (this.current = take());
      isBid = this.bid !== undefined && write.messageKey === undefined;
      [write.messageKey, this.bid] = [write.messageKey ?? this.bid, undefined];
      return this.current;
    };
    if (!this.services) {
      await nextTurn();
      prepare();
      return true;
    }
    const { log, alarms } = this.services;
    for (let failures = 0; !this.lost;) {
      try {
        if ((await log.append(prepare)).outcome === 'written') return true;
        const append = prepare();
        // The answer to an earlier attempt may have been lost, though its write was not.
        if (failures > 0 && (await log.confirm(append))) return true;
        if (isBid) {
          [append.write.messageKey, isBid] = [undefined, false];
          continue;
        }
        const after = append.write.after as number;
        const events = await this.takeEvents(after);
        if (events === 0) return false;
        append.write.after = after + events;
        alarms.addTo(append, this.writer.fold);
      } catch {
        this.events.onStall();
        await sleep(Math.min(100 * 2 ** failures++, 1000));
        // The lease is renewed meanwhile, and an old date would undo that.
        const head = this.current?.write.head;
        if (head?.dueAt) head.dueAt = Date.now() + LEASE_MS;
      }
    }
    return false;
  }

  /** Folds in the events that directly follow this version, and says how many there were. */
  private async takeEvents(after: number): Promise<number> {
    const { fold } = this.writer;
    const { entries = [] } = (await this.services?.log.read(fold.id, after, MIB)) ?? {};
    const other = entries.findIndex((entry) => !isFromOutside(entry));
    const events = other < 0 ? entries : entries.slice(0, other);
    for (const event of events) fold.apply(event, Buffer.byteLength(JSON.stringify(event)));
    if (events.length > 0) this.events.onEvents();
    return events.length;
  }
}

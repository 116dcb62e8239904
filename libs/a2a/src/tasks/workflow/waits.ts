import type { Clock } from '../clock.js';
import type { StatusEntry, WatchedChild } from '../format/index.js';

/** A branch that has come to something which is not over. */
export interface Wait {
  key: string;
  /** When it can go on. */
  dueAt(): number;
  /** The run stays for it if it is due within this time. */
  stayMs?: number;
  /** Of two that are due at once, the one whose event is earlier in the log goes first, or else the one reached in the later turn. */
  eventIndex?(): number | undefined;
  turn?: number;
  /** Whether it has lost a race, and nobody awaits it any more. */
  isAbandoned?(): boolean;
  question?: { isOpen: boolean; entry(): Promise<StatusEntry> };
  child?: WatchedChild;
}

export interface WaitsHost {
  /** Whether every outcome has been handed over, and whether a step is under way. */
  isIdle(): boolean;
  isWorking(): boolean;
  /** How long the run stays once every branch waits, in case one goes on after all. */
  lingerMs(): number;
  onAllWaiting(waits: Wait[]): void;
}

/**
 * The branches of a handler that wait. Such a branch does not end the run at once, or its siblings would never get
 * further: the run ends when only they are left. They are woken one at a time, in the order in which they fell due.
 */
export class Waits {
  private readonly waiting = new Map<Wait, { wake: () => void; refuse: (error: Error) => void }>();
  private refusal: (() => Error) | undefined;
  private stopTimer: (() => void) | undefined;
  private quietSince: number | undefined;
  private isScheduled = false;
  private suspendsAtOnce = false;

  constructor(
    private readonly clock: Clock,
    private readonly host: WaitsHost,
  ) {}

  get size(): number {
    return this.waiting.size;
  }

  get isAwaited(): boolean {
    for (const wait of this.waiting.keys()) if (!wait.isAbandoned?.()) return true;
    return false;
  }

  get hasQuestion(): boolean {
    return [...this.waiting.keys()].some((wait) => wait.question && !wait.isAbandoned?.());
  }

  /** Resolves when the wait is due, and rejects when the run ends. */
  until(wait: Wait): Promise<void> {
    return new Promise((wake, refuse) => {
      if (this.refusal) return refuse(this.refusal());
      this.waiting.set(wait, { wake, refuse });
      this.check();
    });
  }

  /** To be called whenever a wait may have fallen due, or a branch has stopped being busy. */
  readonly check = (): void => {
    if (this.isScheduled || this.waiting.size === 0) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      this.look();
    });
  };

  /** From now on the run stays for nothing. */
  suspendEarly(): void {
    this.suspendsAtOnce = true;
    this.check();
  }

  /** Throws into each branch that waits, now or from now on. */
  close(error: () => Error): void {
    this.refusal = error;
    this.stopTimer?.();
    for (const { refuse } of this.waiting.values()) refuse(error());
    this.waiting.clear();
  }

  private look(): void {
    const { clock, host } = this;
    this.stopTimer?.();
    if (!host.isIdle()) return void (this.quietSince = undefined);
    const now = clock.now();
    const waits = [...this.waiting.keys()].filter((wait) => !wait.isAbandoned?.());
    let [next, dueAt, stays] = [undefined as Wait | undefined, Infinity, false];
    for (const wait of waits) {
      const time = wait.dueAt();
      if (time < dueAt || (time === dueAt && time <= now && next && precedes(wait, next)))
        [next, dueAt] = [wait, time];
      stays ||= time - now <= (wait.stayMs ?? 0) && time < Infinity;
    }
    if (next && dueAt <= now) {
      this.waiting.get(next)?.wake();
      this.waiting.delete(next);
      this.quietSince = undefined;
      return this.check();
    }
    if (host.isWorking() || waits.length === 0) this.quietSince = undefined;
    else {
      const lingersUntil = (this.quietSince ??= now) + host.lingerMs();
      const leaves = this.suspendsAtOnce || waits.some(({ question }) => question);
      const mustStay = waits.some(({ stayMs }) => stayMs === Infinity);
      if (!mustStay && (leaves || (!stays && lingersUntil <= now))) return host.onAllWaiting(waits);
      if (lingersUntil > now) dueAt = Math.min(dueAt, lingersUntil);
    }
    if (dueAt < Infinity) this.stopTimer = clock.at(dueAt, this.check);
  }
}

function precedes(one: Wait, other: Wait): boolean {
  const [mine = Infinity, theirs = Infinity] = [one.eventIndex?.(), other.eventIndex?.()];
  return mine === theirs ? (one.turn ?? 0) > (other.turn ?? 0) : mine < theirs;
}

import type { JsonValue } from '../../wire/json.js';
import type { StepEntry, StepFailedEntry, Wait } from '../format/index.js';
import { ReplayOrder } from '../replay/index.js';

export type Undo = (result: JsonValue | undefined, undo: { idempotencyKey: string }) => unknown;

/** A branch that has come to something which is not over. */
export interface Blocked {
  /** What the task waits for if the run ends here. */
  wait?: Wait;
  /** The run stays for it: because it is over so soon, unless the process is in a hurry, or because it must. */
  stays?: 'briefly' | 'always';
  /** Starts to look out for its end within this run, and gives a function that stops that. */
  watch?(wake: () => void): () => void;
}

/**
 * What the parallel branches of a handler are doing. A branch that has to wait does not end the run at once,
 * or its siblings would never get further: the run ends when all that is left are such branches.
 */
export class Branches {
  readonly order = new ReplayOrder(() => this.check());
  /** The steps under way, by key. */
  readonly steps = new Map<string, Promise<void>>();
  /** The undos of the steps that this run has met, by key. */
  readonly undos = new Map<string, Undo>();
  /** The ends of steps that the store may not have. If the task ends first, they are recorded after it. */
  readonly unrecorded = new Set<StepEntry | StepFailedEntry>();
  /** The key of the step that threw each error. */
  readonly failures = new WeakMap<object, string>();
  /** The steps whose failure was not recorded, so that a later run does their work again. */
  readonly toRedo = new Set<string>();
  /** The keys of the steps that this run has come to. */
  readonly reached = new Set<string>();
  /** The write of the last `went-on`, which new steps wait for. */
  goingOn: Promise<void> | undefined;
  private readonly blocked = new Map<Blocked, { wake: () => void; refuse: (error: Error) => void }>();
  /** Makes the error for a branch that waits, once the run takes no more. */
  private refusal: (() => Error) | undefined;

  private inHurry = false;

  constructor(private readonly onAllBlocked: () => void) {}

  get isBlocked(): boolean {
    return this.blocked.size > 0;
  }

  get waits(): Wait[] {
    return [...this.blocked.keys()].flatMap(({ wait }) => wait ?? []);
  }

  /** Counts a step as under way, until the returned function is called. */
  begin(key: string): () => void {
    let finish!: () => void;
    const underWay = new Promise<void>((resolve) => (finish = resolve));
    this.steps.set(key, underWay);
    return () => {
      if (this.steps.get(key) === underWay) this.steps.delete(key);
      finish();
      this.check();
    };
  }

  /** Resolves when the wait may be over, and rejects when the run ends. */
  block(blocked: Blocked): Promise<void> {
    return new Promise((resolve, reject) => {
      const wake = (): void => {
        if (this.refusal) return;
        stop?.();
        this.blocked.delete(blocked);
        resolve();
        this.check();
      };
      const refuse = (error: Error): void => {
        stop?.();
        reject(error);
      };
      const stop = this.refusal ? undefined : blocked.watch?.(wake);
      this.blocked.set(blocked, { wake, refuse });
      if (this.refusal) refuse(this.refusal());
      else this.check();
    });
  }

  /** Has each branch that waits for an event look again. */
  onEvent(): void {
    for (const [{ wait }, { wake }] of this.blocked) if (wait?.kind === 'event') wake();
  }

  hurry(): void {
    this.inHurry = true;
    this.check();
  }

  /** Throws into each branch that waits, now or from now on. What they wait for is kept. */
  refuse(error: () => Error): void {
    this.refusal = error;
    for (const { refuse } of this.blocked.values()) refuse(error());
  }

  /** Resolves once no step is under way, and each result has been handed over. */
  async settled(): Promise<void> {
    while (!this.isIdle) await Promise.all([...this.steps.values(), this.order.at(Infinity, undefined)]);
  }

  private get isIdle(): boolean {
    return this.steps.size === 0 && this.order.isEmpty;
  }

  private check(): void {
    if (!this.isBlocked || this.refusal) return;
    // A branch that has just had a result may be about to start its next step.
    setImmediate(() => {
      if (!this.isIdle || !this.isBlocked || this.refusal) return;
      const holdsRun = ({ stays }: Blocked): boolean =>
        stays === 'always' || (stays === 'briefly' && !this.inHurry);
      if (![...this.blocked.keys()].some(holdsRun)) this.onAllBlocked();
    });
  }
}

import { AsyncLocalStorage } from 'node:async_hooks';
import { UsageError } from '../exceptions.js';
import { ReplayOrder, Repeats } from '../replay/index.js';
import type { Run } from '../workflow/index.js';

const stepScopes = new AsyncLocalStorage<Scope>();

/** The body of a handler, or of one attempt of a step. Each counts and orders what is called within it. */
export class Scope {
  readonly repeats = new Repeats();
  /** Set once the step is over: whatever its work has left running is no longer part of it. */
  hasEnded = false;
  private readonly orderWithin: ReplayOrder | undefined;

  /** `timeUp` is that of an attempt with a time limit. `keys` are those of the step and of the steps around it, outermost first. */
  constructor(
    readonly run: Run,
    readonly keys?: string[],
    private readonly timeUp?: AbortSignal,
  ) {
    this.orderWithin = keys && new ReplayOrder();
  }

  get order(): ReplayOrder {
    return this.orderWithin ?? this.run.branches.order;
  }

  /** For a handler's scope: that of the step which the calling code is inside of, or else this one. */
  get current(): Scope {
    const scope = stepScopes.getStore();
    return scope?.run === this.run && !scope.hasEnded ? scope : this;
  }

  /** Runs a step's work within this scope. */
  enter<T>(work: () => T): T {
    return stepScopes.run(this, work);
  }

  /** Throws unless the run still takes work. A step under way may go on while a question waits for it. */
  assertOpen(): void {
    const { run, keys } = this;
    if (run.isOver || (!run.isOpen && !keys)) throw run.overError();
    this.timeUp?.throwIfAborted();
  }

  /** Throws unless a call that ends the run can be made here. */
  assertCanWait(call: string): void {
    if (this.keys) {
      throw new UsageError(
        `${call} cannot be called inside step(): the step would never finish. Call it before or after the step.`,
      );
    }
    if (this.run.kind === 'bare')
      throw new UsageError(`A skill with respondWith: 'message' has no task, so it cannot ${call}.`);
  }

  /** Gives `work` the key of the next repeat of this label. `what` names it in a warning. */
  async withKey<T>(label: string, what: string, work: (key: string) => Promise<T>): Promise<T> {
    const { run, order } = this;
    const repeat = this.repeats.next(label, order.tick);
    if (repeat.isRace) {
      run.services.warnOnce(
        `The skill "${run.fold.skill?.id}" comes to ${what} in parallel branches, after awaiting something that is ` +
          'not a step. A later run may mix their results up. Put the item in the name (for a question, in its key).',
      );
    }
    try {
      const point = run.fold.replay.resumePoint;
      if (point && 'waits' in point && point.waits.has(repeat.key)) await this.catchUp(point.position);
      return await work(repeat.key);
    } finally {
      repeat.end();
    }
  }

  /** The last run ended at this wait, once it had had every result before that position. */
  private async catchUp(position: number): Promise<void> {
    await this.order.at(position, undefined);
    this.run.output.caughtUp();
  }
}

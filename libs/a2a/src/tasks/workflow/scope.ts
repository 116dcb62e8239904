import { AsyncLocalStorage } from 'node:async_hooks';
import { UsageError } from '../exceptions.js';
import { keyOf, type EndedEntry, type OperationKind } from '../format/index.js';
import type { Operation } from '../state/index.js';
import { difference } from './ending.js';
import type { Replay } from './replay.js';
import type { Run } from './run.js';

/** What `read` gives for a record that is not of the operation that the run has come to. */
export const CHANGED = Symbol('changed');

/** One operation, as the run comes to it. */
export interface Plan<T> {
  key: string;
  kind: OperationKind;
  /** What it is, in words. */
  what: string;
  /** It may be done before the run is back where the last one stopped. */
  mayPass?: boolean;
  /** Does it, or waits for it. `record` is what earlier runs have left of it. */
  do(record: Operation | undefined, place: Pick<EndedEntry, 'after' | 'inPassing'>): Promise<EndedEntry>;
  /** What the handler gets for an outcome, on this run and on every later one. */
  read(record: Operation): Promise<T | typeof CHANGED>;
}

const attempts = new AsyncLocalStorage<Scope>();

/** The body of a handler, or of one attempt of a step. Each counts and orders the operations within it. */
export class Scope {
  /** Set once the step is over: whatever its work has left running is no longer part of it. */
  hasEnded = false;
  /** The keys of the questions that the body has come to. */
  readonly asked = new Set<string>();
  private readonly counts = new Map<string, number>();

  /** `keys` are those of the step and of the steps around it, outermost first. `timeUp` is that of an attempt with a time limit. */
  constructor(
    readonly run: Run,
    readonly replay: Replay,
    readonly keys?: string[],
    private readonly timeUp?: AbortSignal,
  ) {}

  /** For a handler's scope: that of the step which the calling code is inside of, or else this one. */
  get current(): Scope {
    const scope = attempts.getStore();
    return scope?.run === this.run && !scope.hasEnded ? scope : this;
  }

  /** Runs a step's work within this scope. */
  enter<T>(work: () => T): T {
    this.replay.takeTurn();
    return attempts.run(this, work);
  }

  /** Throws unless the run still takes work. A step under way may go on until the run is over. */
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

  /** The key of the next repeat of this label. */
  nextKey(label: string): string {
    const key = this.peekKey(label);
    this.counts.set(label, (this.counts.get(label) ?? 0) + 1);
    return key;
  }

  peekKey(label: string): string {
    return keyOf(label, this.counts.get(label) ?? 0);
  }

  /** The path of every operation: look its record up, compare, do it, and record it. */
  perform<T>(plan: Plan<T>): Promise<T> {
    return this.replay.awaited(this.follow(plan));
  }

  private async follow<T>(plan: Plan<T>): Promise<T> {
    const { run, replay } = this;
    const { journal } = run.fold;
    const { key, kind, what } = plan;
    if (!this.keys) run.noteStraggler();
    this.assertOpen();

    const record = journal.operations.get(key);
    if (record?.outcome) {
      const value = await replay.recall(record, what, plan.read(record));
      if (value !== CHANGED) return value;
      if (journal.isFollowed(record) && !run.mayDiffer)
        run.stick(difference(record, `${what}, which its answer does not fit,`));
    } else if (record) replay.reach(record);

    const inPassing = !replay.isBack && (plan.mayPass || record?.inPassing || journal.toRedo.has(key));
    // A run that only looks for undos does no work, and must get past this to find them.
    if (inPassing && run.kind === 'recall') return undefined as T;
    if (!replay.isBack && !inPassing) {
      await replay.admit({ what, kind: record ? 'open' : kind === 'question' ? kind : 'work' });
    }
    this.assertOpen();
    if (run.kind === 'recall') await run.waits.until({ key, dueAt: () => Infinity });
    if (record?.outcome) run.add({ type: 'reopened', keys: [key] });

    const place = inPassing ? { after: replay.position, inPassing } : { after: journal.position };
    const doing = plan.do(journal.operations.get(key), place);
    const ended = await (inPassing ? replay.inPassing(doing) : doing);
    const stored = run.end(ended);
    const done = journal.operations.get(key);
    // The handler may act on the outcome, so it is stored first.
    return replay.at(
      done?.position ?? Infinity,
      stored.then(() => plan.read(done as Operation)),
    ) as Promise<T>;
  }
}

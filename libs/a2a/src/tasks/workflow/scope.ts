import { AsyncLocalStorage } from 'node:async_hooks';
import { UsageError } from '../exceptions.js';
import { keyOf, type EndedEntry, type OperationKind, type Outcome } from '../format/index.js';
import { IN_PASSING, isWork, mayHaveEffect, type Operation } from '../state/index.js';
import { watchRequests, type Requests } from './doubt.js';
import { difference, FORCE_WORDS, mustNotRepeat } from './differences.js';
import type { Replay } from './replay.js';
import type { Run } from './run.js';
import { commitsOf } from './unknown-commits.js';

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
  isCommit?: boolean;
  /** Does it, or waits for it. `record` is what earlier runs have left of it. */
  do(record: Operation | undefined, place: Pick<EndedEntry, 'after' | 'inPassing'>): Promise<EndedEntry>;
  /** What the handler gets for an outcome, on this run and on every later one. */
  read(record: Operation): Promise<T | typeof CHANGED>;
  /** What `read` gives for an outcome that is a value, if that takes no waiting. */
  valueIn?: ((outcome: Outcome) => T) | undefined;
}

const attempts = new AsyncLocalStorage<Scope>();

export const watchStepRequests = (): (() => void) => watchRequests(() => attempts.getStore()?.requests);

/** The body of a handler, or of one attempt of a step. Each counts and orders the operations within it. */
export class Scope {
  /** The attempt has failed, so the branches that it has left running begin nothing more. */
  hasFailed = false;
  /** An earlier attempt of this step, or of one around it, never ended, as in a crash. */
  wasCutShort = false;
  /** It is the body of a model's tool, or of a step within one. */
  isInTool = false;
  /** For a branch within another: the id of the outermost. */
  forkOf: string | undefined;
  /** Set for an attempt of a step that runs the app's own code. */
  requests: Requests | undefined;
  /** Called as the body comes to an operation that has no record, and is not `added`. It may throw. */
  beforeNewWork: (() => unknown) | undefined;
  /** Called as the body, or a step within it, comes to a commit that has no record. It may throw. */
  beforeCommit: (() => void) | undefined;
  /** For a step that has branches: the one which the calling code is in. */
  locate: (() => Scope | undefined) | undefined;
  /** By the source text of each step's work that changes something: its one label, or `null` once it has had several. */
  labels: Map<string, string | null> | undefined;
  private readonly counts = new Map<string, number>();

  /** `keys` are those of the step and of the steps around it, outermost first. `timeUp` is that of an attempt with a time limit. */
  constructor(
    readonly run: Run,
    readonly replay: Replay,
    readonly keys?: string[],
    private readonly timeUp?: AbortSignal,
  ) {}

  /**
   * For a handler's scope: that of the step which the calling code began in, or else this one. What a step has left
   * running stays inside it, since a later run skips the step and would miss it among the handler's own operations.
   */
  get current(): Scope {
    const scope = attempts.getStore();
    return scope?.run === this.run ? (scope.locate?.() ?? scope) : this;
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
    if (this.hasFailed) throw run.overError();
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
    const count = this.countOf(label);
    this.counts.set(label, count + 1);
    return this.peekKey(label, count);
  }

  peekKey(label: string, count = this.countOf(label)): string {
    return keyOf(label, count);
  }

  countOf(label: string): number {
    return this.counts.get(label) ?? 0;
  }

  /** The path of every operation: look its record up, compare, do it, and record it. */
  perform<T>(plan: Plan<T>): Promise<T> {
    const { run, replay } = this;
    if (!this.keys) run.noteStraggler();
    const record = run.fold.journal.operations.get(plan.key);
    if (!record && !plan.mayPass) this.beforeNewWork?.();
    if (!record && plan.isCommit) this.beforeCommit?.();
    if (record?.dropped) run.replays.revisit(record);
    const outcome = run.isOpen && !this.keys ? record?.outcome : undefined;
    const isInDoubt = record?.commit && !record.outcome && run.isOpen && !this.keys && mayHaveEffect(record);
    const place = record && (outcome ? record.position : isInDoubt ? record.after : undefined);
    if (record && place !== undefined && place < replay.position)
      this.assertNotMoved(record, place, plan.what);
    return replay.awaited(
      record && outcome && plan.valueIn && !outcome.error && !outcome.unstorable
        ? replay.recallValue(record, plan.what, plan.valueIn(outcome))
        : this.follow(plan, record),
    );
  }

  /**
   * The run comes to a record only after a wait that had followed it. It may have been moved, or it may have been removed,
   * so that this is the next of its name, whose work is still to be done.
   */
  private assertNotMoved(record: Operation, position: number, what: string): void {
    const { run, replay } = this;
    const { key, kind, inPassing } = record;
    // A question is known by what it asks, and a branch that awaited something else may only be late.
    if (kind === 'question' || inPassing || replay.hasStrayed || run.kind === 'dry-run') return;
    const isBetween = (one: Operation): boolean =>
      !isWork(one) &&
      (record.outcome ? one.after >= position : one.position > position) &&
      one.position <= replay.position &&
      (!one.dropped || run.replays.hasReached(one));
    if (!run.fold.journal.all.some(isBetween)) return;
    const hasPaid = mustNotRepeat(run.fold.journal, record);
    const remedy = hasPaid
      ? `Its commit is done, or may be, with the values from before that wait, whatever has been agreed since. ${FORCE_WORDS}`
      : 'If that is another of the same name, give it a name of its own. If it was only moved, A2aTasks.resume() lets it have the recorded outcome.';
    const message = `An earlier run recorded ${what} before a wait, but this one came to it after. ${remedy}`;
    run.stickUnlessWaived([key], () => message, hasPaid);
  }

  private async follow<T>(plan: Plan<T>, record: Operation | undefined): Promise<T> {
    const { run, replay } = this;
    const { journal } = run.fold;
    const { key, kind, what } = plan;
    this.assertOpen();
    if (record?.outcome) {
      const value = await replay.recall(record, what, plan.read(record));
      if (value !== CHANGED) return value;
      if (journal.isFollowed(record) && !run.mayDiffer)
        run.stick(difference(record, `${what}, which its answer does not fit,`));
    } else if (record ? record.inPassing : plan.mayPass && !replay.isBack)
      return this.inPassing(plan, record);
    else if (record) replay.reach(record);

    if (!replay.isBack)
      await replay.admit({ what, kind: record ? 'open' : kind === 'question' ? kind : 'work' });
    this.assertOpen();
    if (!record && journal.hasFailure) commitsOf(run).assertChecked(what);
    if (run.kind === 'dry-run') await run.waits.until({ key, dueAt: () => Infinity });
    if (record?.outcome) run.add({ type: 'reopened', keys: [key] });

    const outcome = this.record(plan, await plan.do(journal.operations.get(key), { after: replay.position }));
    return replay.at(journal.operations.get(key)?.position ?? Infinity, outcome);
  }

  /** A step that is new, or is done again, among recorded ones. Later outcomes wait for it, as they will on later runs. */
  private inPassing<T>(plan: Plan<T>, record: Operation | undefined): Promise<T> {
    const { run, replay } = this;
    const place = { after: record?.after ?? replay.position, inPassing: true };
    // A run that only looks for undos does no work, and must get past this to find them.
    const outcome =
      run.kind === 'dry-run'
        ? Promise.resolve(undefined as T)
        : plan.do(record, place).then((ended) => this.record(plan, ended));
    return record ? replay.recall(record, plan.what, outcome) : replay.at(place.after + IN_PASSING, outcome);
  }

  /** The handler may act on the outcome, so it is stored first. */
  private record<T>(plan: Plan<T>, ended: EndedEntry): Promise<T> {
    const stored = this.run.end(ended);
    const done = this.run.fold.journal.operations.get(plan.key) as Operation;
    return stored.then(() => plan.read(done) as Promise<T>);
  }
}

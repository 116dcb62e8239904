import { branchOf, type Entry } from '../format/index.js';
import type { Operation, TaskFold } from '../state/index.js';
import { difference, isRefusal, mustNotRepeat } from './differences.js';
import type { Conclusion } from './ending.js';
import type { RunOutput } from './output.js';
import { Replay, type ReplayHost } from './replay.js';
import { young } from './young.js';

/** How long a rerun is given to get back. It doubles with each try, in case a branch was only slow. */
const PATIENCE_MS = { first: 1500, most: 30_000 };

/** What the replays need of their `Run`. */
interface ReplayedRun {
  readonly fold: TaskFold;
  readonly output: RunOutput;
  readonly kind: 'stored' | 'bare' | 'dry-run';
  readonly mayDiffer: boolean;
  readonly besideBranch: 'in turn' | 'out of turn' | undefined;
  readonly overError: () => Error;
  add(entry: Entry): void;
  conclude(end: Conclusion): void;
  checkWaits(): void;
  on(event: 'close', listener: () => void): unknown;
}

/** Makes the replays of one run, for its handler and for the bodies of its steps, and knows how far the handler has come. */
export class Replays {
  /** There is none until the task has a record, or the handler its `TaskContext`. */
  ofHandler: Replay | undefined;
  /** The keys of the dropped operations that the run has come to. */
  private revisited: Set<string> | undefined;
  private hasHandler = false;

  constructor(private readonly run: ReplayedRun) {
    if (run.fold.hasOperations) this.ofHandler = this.within('');
  }

  /** Whether the handler has yet to get back to where the last run stopped. */
  get isBehind(): boolean {
    return this.ofHandler?.isBack === false;
  }

  /** The handler's own operations that it has come to, and whose outcome it has not been given. */
  get unfinished(): Operation[] {
    const position = this.ofHandler?.position ?? 0;
    return this.run.fold.journal.all.filter(
      (one) => one.position > position && !one.parent && !one.dropped && this.hasReached(one),
    );
  }

  /** Whether the handler has come to this operation of its own, or to this dropped one. */
  hasReached(one: Operation): boolean {
    return Boolean(one.dropped ? this.revisited?.has(one.key) : this.ofHandler?.hasReached(one));
  }

  revisit(dropped: Operation): void {
    (this.revisited ??= new Set()).add(dropped.key);
  }

  /** The replay for a call of the handler. An interceptor that calls it again means to try what has just failed again. */
  forHandler(): Replay {
    const { run } = this;
    if (this.hasHandler && this.ofHandler?.isBack) {
      run.add({ type: 'reopened', keys: run.fold.journal.lastErrors() });
      this.ofHandler = undefined;
    }
    this.hasHandler = true;
    return (this.ofHandler ??= this.within(''));
  }

  /** To be called as the handler's own code begins. */
  enterHandler(): void {
    this.ofHandler?.takeTurn();
  }

  /** For a producer: settles as `work` does, as one of the task's own waits. */
  inOrder(work: Promise<unknown>): Promise<unknown> {
    this.ofHandler?.noteCall();
    return this.ofHandler?.first(work) ?? work;
  }

  /**
   * For a read that gives the same on every run, as of the caller's file. Call the result as it ends. Unless another
   * branch has been at an operation meanwhile, the handler has then not strayed, and may loop over what it has read.
   */
  beginFixedRead(): () => void {
    const { ofHandler: replay, run } = this;
    if (!replay || replay.isStraying || run.besideBranch) return () => undefined;
    const outcomes = (): number => replay.position + run.fold.journal.position;
    const before = outcomes();
    return () => (outcomes() === before && !run.besideBranch ? replay.takeTurn() : undefined);
  }

  /** The replay of the body of the step with this key, or for `''` of the handler's. A branch brings its `own` records. */
  within(key: string, own?: Operation[]): Replay {
    const { run } = this;
    const { fold, output } = run;
    const hasRecords = key ? fold.journal.operations.get(key)?.hasInner : fold.hasOperations;
    const all =
      own ?? (hasRecords ? fold.journal.all.filter((one) => one.parent === key && !branchOf(one.key)) : []);
    const records = all.filter(({ dropped }) => !dropped);
    const mustHeed = (one: Operation): boolean => isRefusal(one) && !fold.waived.includes(one.key);
    const host: ReplayHost = {
      mayDiffer: run.mayDiffer,
      mustHeed: (one) => run.kind !== 'dry-run' && mustHeed(one),
      patienceMs: Math.min(PATIENCE_MS.first * 2 ** (fold.stuck?.tries ?? 0), PATIENCE_MS.most),
      onResumePoint: () => output.caughtUp(),
      onBack: (passed) => {
        if (passed.length > 0) this.drop(passed);
        if (!key) output.release();
      },
      onStuck: (missed, instead) =>
        run.conclude({
          kind: 'stuck',
          message: difference(missed, instead, mustHeed(missed)),
          risks: mustHeed(missed) ? [missed.key] : undefined,
        }),
      onIdle: () => run.checkWaits(),
    };
    const replay = new Replay(records, key ? undefined : fold.resumePoint, young(host));
    if (key && !replay.isBack) run.on('close', () => replay.close(run.overError));
    if (!key && replay.isBack) output.release();
    return replay;
  }

  /** Records that the run has passed these over, and which of them new work might repeat. */
  private drop(passed: Operation[]): void {
    const { run } = this;
    // These are known to have changed something. Any other call counts only where new work may have come in its place.
    const alsoCounts = ({ undo, outcome, call }: Operation): unknown =>
      undo || (outcome?.stands && outcome.changes) || (run.mayDiffer && call?.role === 'call');
    const mayRepeat = passed
      .filter((one) => mustNotRepeat(run.fold.journal, one, alsoCounts))
      .map(({ key }) => key);
    run.add({
      type: 'dropped',
      keys: passed.map(({ key }) => key),
      mayRepeat: mayRepeat[0] ? mayRepeat : undefined,
    });
  }
}

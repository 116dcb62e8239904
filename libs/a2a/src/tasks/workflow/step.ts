import { AsyncResource } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { logError } from '../../platform/telemetry/log-error.js';
import { traced } from '../../platform/telemetry/spans.js';
import { isRunOver, UsageError } from '../exceptions.js';
import {
  digest,
  idempotencyKeyOf,
  stepLabel,
  type BegunEntry,
  type CallPart,
  type EndedEntry,
  type Outcome,
} from '../format/index.js';
import { couldPayTwice, mayBeCommitted, type Operation, type TaskFold } from '../state/index.js';
import type { StepOptions, StepRun } from '../task-context.js';
import { LEASE_MS, SWEEP_MS } from '../timing.js';
import { brokenInWords } from './differences.js';
import { leavesDoubt, Requests, watchUndo } from './doubt.js';
import { isLibraryError, stepError, storedError } from './errors.js';
import { nextAttempt } from './next-attempt.js';
import type { Run } from './run.js';
import { Scope, type Plan } from './scope.js';
import { assertHeeded, assertNotRedone, assertSameKey, checkOptions, takesKey } from './step-checks.js';
import { commitsOf, type IsAbandoned } from './unknown-commits.js';
import { unreadable } from './values.js';

const LONGEST_BACKOFF_MS = 60 * 60 * 1000;
/** A shorter pause between attempts is not worth another run. */
const BRIEF_PAUSE_MS = 5000;
/** Work that takes longer is recorded as begun, so that a rerun knows where this run stopped. */
const ANNOUNCE_MS = 20;

export type Work<T> = (step: StepRun) => T | Promise<T>;

/** What the library's own steps say about themselves. */
export interface OwnStep<T> {
  call?: CallPart;
  /** Its work is the app's code, as a model's tool is, so its requests are watched. */
  isWatched?: boolean;
  /** That work is known to change something. */
  acts?: boolean;
  /** What the result says of the operation. `changes` is what its requests say. */
  judge?(value: T, changes?: boolean): Pick<EndedEntry, 'failed' | 'call' | 'stands' | 'changes'>;
}

/** Thrown by work that would rather wait outside its step. The work is begun again once `wait` resolves. */
export class Pause extends Error {
  constructor(readonly wait: (key: string) => Promise<void>) {
    super('The step is paused.');
  }
}

/** Gives the step's recorded outcome, or else does its work and records that. It may throw at once. */
export function runStep<T>(
  outer: Scope,
  name: string,
  work: Work<T>,
  options: StepOptions<T> = {},
  own?: OwnStep<T>,
  isAbandoned?: IsAbandoned,
): Promise<T> {
  checkOptions(outer, options);
  const label = stepLabel(name, outer.keys?.at(-1));
  const key = outer.nextKey(label);
  if (!own) {
    outer.replay.noteCall();
    if (
      outer.replay.hasStrayed &&
      outer.countOf(label) > 1 &&
      outer.run.isOpen &&
      !outer.run.fold.journal.operations.has(key)
    ) {
      throw new UsageError(
        `The step ${JSON.stringify(name)} comes again after the handler has awaited something else, such as a query. A later ` +
          'run could not tell its repeats apart. Put the item in the name, as in `pay ${row.id}`, or the query in a step.',
      );
    }
    if (options.commit && outer.replay.isStraying && !outer.run.fold.journal.operations.has(key))
      commitsOf(outer.run).assertNoneRacing(`the step ${JSON.stringify(name)}`);
    if (options.commit || options.undo || work.length > 0) assertNotRedone(outer, label, work, options);
  }
  const outcome = outer.perform(new Step(outer, name, key, work, options, own));
  return options.commit && isAbandoned && !outer.keys
    ? outcome.finally(commitsOf(outer.run).watch(key, isAbandoned))
    : outcome;
}

/** A task that retries another goes on with that one's keys, but for work that is done afresh. */
export function ownerOfKey({ id, retry, journal }: TaskFold, key: string): string {
  return journal.owners.get(key) ?? retry?.keysOf ?? id;
}

class Step<T> implements Plan<T> {
  readonly kind: 'step' | 'child';
  readonly mayPass: boolean | undefined;
  readonly isCommit: boolean | undefined;
  private readonly run: Run;
  /** What this run's own work threw, or returned and could not store. */
  private original: { value: unknown } | undefined;
  private acts: true | undefined;
  private beforeInnerWork: (() => void) | undefined;

  constructor(
    private readonly outer: Scope,
    private readonly name: string,
    readonly key: string,
    private readonly work: Work<T>,
    private readonly options: StepOptions<T>,
    private readonly own: OwnStep<T> | undefined,
  ) {
    const { undo, commit, added, timeoutMs } = options;
    const { run } = outer;
    this.run = run;
    this.kind = own?.call ? 'child' : 'step';
    this.mayPass = added;
    this.isCommit = commit;
    this.acts = own?.acts || undefined;
    const { operations, stepOutput } = run.fold.journal;
    const record = operations.get(key);
    if (record?.outcome) {
      const output = stepOutput.get(key);
      if (output) run.output.replay(output, outer.keys);
      // A new version of the handler may give these to a step that is over, or take its undo away.
      const hadUndo = record.undo !== undefined && !record.undo.isLost;
      if (Boolean(undo) !== hadUndo || (commit && !record.commit))
        run.add({ type: 'begun', key, kind: 'step', undo: Boolean(undo), commit });
    }
    if (!undo && !commit) return;
    const bound =
      undo &&
      AsyncResource.bind((value: T, given: StepRun) => watchUndo(() => undo(value, given), undo.length > 1));
    const result = (step: Operation): T =>
      (step.outcome?.unstorable ? this.original?.value : run.services.codec.decode(step.outcome ?? {})) as T;
    run.hooks.set(key, { commit, timeoutMs, undo: bound && ((step, given) => bound(result(step), given)) });
  }

  get what(): string {
    const { own, name } = this;
    return own?.call ? `a call to ${own.call.peer}` : `the step ${JSON.stringify(name)}`;
  }

  valueIn(outcome: Outcome): T {
    const { run } = this;
    if (outcome.brokeDown && run.kind === 'stored' && run.isOpen) {
      // Work that is done afresh has another owner, and is not covered by a force for the earlier work.
      const risk = `broken ${this.key}${run.fold.journal.owners.get(this.key) ?? ''}`;
      run.stickUnlessWaived([risk], () => brokenInWords(this.what), true);
    }
    const message = ([name]: string[]): string =>
      `The result of ${this.what} holds an instance of the ${name}, which is gone. If it was renamed, list it in the module's ` +
      '`classes` under its old name. A2aTasks.resume() goes on with a plain object.';
    return run.services.codec.decode(outcome, (name) =>
      run.stickUnlessWaived([`class ${name}`], message),
    ) as T;
  }

  async read(record: Operation): Promise<T> {
    const { outcome = {}, uncertain, forkOf } = record;
    const { run, name, key } = this;
    const { codec } = run.services;
    if (outcome.error) {
      const failure = { step: name, isUncertain: Boolean(uncertain) };
      const error = stepError(failure, outcome.error, codec, this.original?.value);
      const doubts = uncertain ? [record, ...run.fold.journal.inside(key)] : [];
      const isCommit = doubts.some((one) => one.undo ?? mayBeCommitted(one));
      // A graph hands a tool's error to its model, which would try again with a new key.
      if (isCommit || (forkOf && doubts.some((one) => one.acts && one.uncertain)))
        commitsOf(run).doubt(key, this.what, error, isCommit);
      throw run.blame(error, key);
    }
    if (!outcome.unstorable) return this.valueIn(outcome);
    const error = new UsageError(
      `The step ${JSON.stringify(name)} is done, but its result cannot be stored: ${outcome.unstorable}. Return only the data that is needed.`,
    );
    if (!run.fold.retry) throw error;
    // A retry goes on without the result, for as long as the handler does not look at it.
    return unreadable(() => {
      throw error;
    }) as T;
  }

  async do(
    record: Operation | undefined,
    place: Pick<EndedEntry, 'after' | 'inPassing'>,
  ): Promise<EndedEntry> {
    const { run, key, outer } = this;
    const { clock } = run.services;
    if (this.options.commit || this.options.undo) run.secrets?.beforeWork(this.work);
    if (record) this.beforeInnerWork = assertSameKey(run, record, this.what, this.traits);
    else if (run.fold.journal.hasDropped || run.replays.isBehind)
      assertHeeded(outer, this, this.options, this.own?.call);
    if (!record && (this.options.commit || this.own?.call?.role === 'call')) {
      const commits = commitsOf(run);
      if (commits.hasLeftChildren) await commits.settleChildren(!this.own).then(() => outer.assertOpen());
      commits.assertNoneLeft(this.what);
    }
    for (let retryAt = record?.until; ;) {
      const until = retryAt ?? 0;
      if (until > clock.now()) {
        const stayMs = run.kind === 'bare' ? Infinity : BRIEF_PAUSE_MS;
        await (outer.keys || place.inPassing
          ? clock.until(until, run.signal)
          : run.waits.until({ key, dueAt: () => until, stayMs }));
        outer.assertOpen();
      }
      const finish = run.begin(key);
      const ended = await this.attempt(place).finally(finish);
      if (ended instanceof Pause) await ended.wait(key);
      else if (ended.retryAt === undefined) return ended;
      else retryAt = ended.retryAt;
    }
  }

  /** What shows a later attempt that a deploy has changed the app's work. */
  private get traits(): Pick<Operation, 'takesKey' | 'code'> {
    const { own, work } = this;
    return own ? {} : { takesKey: takesKey(work), code: digest(String(work)).slice(0, 8) };
  }

  /** Does the work once. It throws only if the run is over. */
  private async attempt(place: Pick<EndedEntry, 'after' | 'inPassing'>): Promise<EndedEntry | Pause> {
    const { run, key, kind, options, own } = this;
    const { journal } = run.fold;
    // The store would refuse the record from a process that was paused or cut off, but not the work's side effects.
    while (Date.now() > run.lease.dueAt - SWEEP_MS) await checkLease(run);
    const wasRunning = journal.operations.get(key)?.running;
    const { isInTool, forkOf } = this.outer;
    const about = { key, kind, ...place, call: own?.call, forkOf };
    const startedAt = Date.now();
    const timeUp = options.timeoutMs === undefined ? undefined : new AbortController();
    const scope = new Scope(run, run.replays.within(key), [...(this.outer.keys ?? []), key], timeUp?.signal);
    scope.beforeNewWork = this.beforeInnerWork;
    scope.beforeCommit = this.outer.beforeCommit;
    scope.isInTool = isInTool || Boolean(own?.isWatched);
    scope.wasCutShort = wasRunning || this.outer.wasCutShort;
    scope.replay.position = place.after ?? 0;
    const idempotencyKey = idempotencyKeyOf(ownerOfKey(run.fold, key), key);
    scope.replay.hasStrayed = !own && this.outer.replay.hasStrayed;

    const { commit } = options;
    const undo = options.undo && true;
    let begun: BegunEntry | undefined = {
      type: 'begun',
      ...about,
      at: startedAt,
      undo,
      commit,
    };
    // What other branches have begun is before the commit too, though its own branch has not heard of it.
    if (commit && !place.inPassing) begun.after = journal.position;
    if (wasRunning && !undo && !commit) begun = undefined;
    const announce = (): void => {
      if (begun) run.add(Object.assign(begun, this.traits, { acts: this.acts }));
      begun = undefined;
    };
    // The log has to show what may need undoing, and that the handler went on from a failure, even if the work never ends.
    if (undo || commit || (begun && (journal.hasFailure || own?.acts))) {
      announce();
      await run.stored();
    }
    const timer = begun && setTimeout(announce, ANNOUNCE_MS);
    let isVoid = false;
    const stopListening = run.on('close', () => {
      announce();
      isVoid = (run.isStuck || run.needsCredentials) && Boolean(this.outer.current.keys?.includes(key));
    });

    if (!own || own.isWatched) scope.requests = new Requests(idempotencyKey, this.outer.requests);
    const result = await this.callWork(scope, idempotencyKey, timeUp).then(
      (value) => ({ value, threw: false }),
      (value: unknown) => ({ value, threw: true }),
    );
    clearTimeout(timer);
    stopListening();
    scope.requests?.close();
    scope.hasFailed = result.threw;
    scope.replay.close(run.overError);
    if (isVoid) throw run.overError();
    if (result.value instanceof Pause) return result.value;
    const ended: EndedEntry = { type: 'ended', ...about, startedAt, at: Date.now(), acts: this.acts };
    // A read gives a value, and needs no key.
    if (scope.requests && !result.threw)
      ended.changes =
        (!own && this.work.length > 0) ||
        scope.requests.hasChanges ||
        result.value === undefined ||
        undefined;
    if ((undo || commit) && !result.threw && this.hidesFailure(scope.requests, result.value))
      ended.brokeDown = true;
    await run.output.busy;
    if (!result.threw) return this.succeeded(ended, result.value as T);
    const { requests } = scope;
    // The end of the run aborts the work at any point, unless its requests show that it got an answer.
    const isAborted = run.isOver && (isRunOver(result.value) || !requests?.hasChanges);
    const isInDoubt = wasRunning || isAborted || requests?.leaveDoubt(result.value, Boolean(undo || commit));
    return this.failed(ended, result.value, Boolean(isInDoubt), requests);
  }

  private async callWork(
    scope: Scope,
    idempotencyKey: string,
    timeUp: AbortController | undefined,
  ): Promise<T> {
    const { run, key, name, options } = this;
    const timeOut = (): void =>
      timeUp?.abort(
        new DOMException(
          `The step ${JSON.stringify(name)} timed out after ${options.timeoutMs} ms.`,
          'TimeoutError',
        ),
      );
    const timer = timeUp && setTimeout(timeOut, options.timeoutMs);
    const step = new GivenStep(idempotencyKey, () =>
      timeUp ? AbortSignal.any([run.signal, timeUp.signal]) : run.signal,
    );
    // A read needs no key.
    if (this.outer.isInTool && !this.own)
      Object.defineProperty(step, 'idempotencyKey', { get: () => ((this.acts = true), idempotencyKey) });
    const attributes = { 'a2a.task.id': run.fold.id, 'a2a.step.name': name };
    try {
      return await traced('a2a step', { attributes }, async () => {
        const working = Promise.resolve(scope.enter(() => this.work(step)));
        const value = await (timeUp ? untilAborted(working, timeUp.signal) : working);
        // A later run skips this step, and with it whatever its work has caught.
        if (run.fold.journal.hasFailure)
          scope.enter(() => commitsOf(run).assertChecked(`the end of ${this.what}`, key));
        return value;
      });
    } finally {
      clearTimeout(timer);
    }
  }

  /** For work that has returned. With no result, nothing tells the handler that its request was refused. */
  private hidesFailure(requests: Requests | undefined, value: unknown): boolean | undefined {
    return requests?.endsInDoubt || (value === undefined && requests?.isRefused && takesKey(this.work));
  }

  private succeeded(ended: EndedEntry, value: T): EndedEntry {
    this.original = undefined;
    try {
      return Object.assign(
        ended,
        this.run.services.codec.encode(value),
        this.own?.judge?.(value, ended.changes),
      );
    } catch (error) {
      this.original = { value };
      return Object.assign(ended, { unstorable: (error as Error).message });
    }
  }

  private async failed(
    ended: EndedEntry,
    error: unknown,
    isInDoubt: boolean,
    requests: Requests | undefined,
  ): Promise<EndedEntry> {
    const { run, key, options } = this;
    const { journal } = run.fold;
    const inner = journal.inside(key);
    const { attempts = 1, backoffMs = 1000 } = options;
    ended.error = storedError(error, run.services.codec);
    Object.assign(ended, this.traits);
    ended.uncertain =
      isInDoubt ||
      leavesDoubt(error) ||
      inner.some(
        (one) => one.uncertain || mayBeCommitted(one) || (one.outcome?.failed && one.outcome.changes),
      ) ||
      undefined;
    if (run.isOver || isRunOver(error)) {
      const interrupted = ended.uncertain || isRunOver(error);
      if (options.undo || options.commit) await run.end({ ...ended, interrupted });
      throw run.isOver ? run.overError() : error;
    }
    this.original = { value: error };
    const made = (journal.operations.get(key)?.attempts ?? 0) + 1;
    const isUnguarded = couldPayTwice({ ...ended, commit: options.commit, hasInner: inner.length > 0 });
    if (made >= attempts || isUnguarded || !this.isWorthAnother(error)) {
      // A retry has another id, so such a key guards only this task's attempts.
      if (options.commit && ended.takesKey && requests?.joinsKeyTo(run.fold.id)) ended.takesKey = false;
      return ended;
    }

    run.output.withdraw(key);
    const reopened = nextAttempt(run.fold, inner, options.commit);
    if (reopened.keys.length > 0) run.add(reopened);
    ended.retryAt = run.services.clock.now() + Math.min(backoffMs * 2 ** (made - 1), LONGEST_BACKOFF_MS);
    await run.end(ended);
    return ended;
  }

  private isWorthAnother(error: unknown): boolean {
    if (isLibraryError(error) || error instanceof UsageError) return false;
    try {
      return this.options.retryIf?.(error) ?? true;
    } catch (thrown) {
      // The work's failure has to be recorded all the same.
      logError(thrown, `the retryIf of ${this.what} of task ${this.run.fold.id}`);
      return false;
    }
  }
}

/**
 * Handlers spread this into the options of a request, or store it, so `signal` is not its own field. Nor is it its own
 * getter: V8 puts those in the old generation, where each would keep its whole run until a full garbage collection.
 */
class GivenStep implements StepRun {
  readonly #makeSignal: () => AbortSignal;
  #signal: AbortSignal | undefined;

  constructor(
    readonly idempotencyKey: string,
    makeSignal: () => AbortSignal,
  ) {
    this.#makeSignal = makeSignal;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= this.#makeSignal());
  }
}

async function checkLease(run: Run): Promise<void> {
  const { id } = run.fold;
  const { log } = run.services;
  try {
    await log.leases.renew([{ id, lease: run.lease.token }], Date.now() + LEASE_MS);
    run.onHead(await log.head(id));
  } catch {
    await sleep(500);
  }
  if (run.isOver) throw run.overError();
}

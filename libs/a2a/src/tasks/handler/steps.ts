import { AsyncResource } from 'node:async_hooks';
import { jsonCopy } from '../../content/to-parts.js';
import { checkKnown } from '../../settings/known-options.js';
import { LONGEST_TIMER_MS } from '../../settings/longest-timer.js';
import { isRunOver, UsageError } from '../exceptions.js';
import {
  continuesCall,
  readChildStep,
  stepLabel,
  type StepEntry,
  type StepFailedEntry,
} from '../format/index.js';
import type { StepLog } from '../replay/index.js';
import { ChildBusy, type Run, type Undo } from '../workflow/index.js';
import type { StepOptions, StepRun } from '../task-context.js';
import { attempt, checkLease, mayHaveLostLease, type Attempt, type StepCall } from './attempt.js';
import { checkNumber, pauseForChild, pauseUntil, quietChild } from './pauses.js';
import type { Scope } from './scope.js';
import { failureOf, isLibraryError, stepFailedError } from './step-failure.js';
import { storedResult } from './step-result.js';

const LONGEST_BACKOFF_MS = 60 * 60 * 1000;
const OPTIONS = { attempts: true, backoffMs: true, retryIf: true, timeoutMs: true, undo: true } as const;

/** Gives the step's recorded result, or else does its work and records that. */
export async function runStep<T>(
  outer: Scope,
  name: string,
  work: (step: StepRun) => T | Promise<T>,
  options: StepOptions<T> = {},
): Promise<T> {
  outer.assertOpen();
  checkOptions(outer.run, options);
  const label = stepLabel(name, outer.keys?.at(-1));
  return outer.withKey(label, `the step ${JSON.stringify(name)}`, (key) =>
    new Step({ name, key, outer, work, timeoutMs: options.timeoutMs }, options).perform(),
  );
}

class Step<T> {
  private readonly run: Run;

  constructor(
    private readonly call: StepCall<T>,
    private readonly options: StepOptions<T>,
  ) {
    this.run = call.outer.run;
  }

  private get log(): StepLog | undefined {
    return this.run.fold.replay.steps.get(this.call.key);
  }

  async perform(): Promise<T> {
    const { run, log, call, options } = this;
    run.branches.reached.add(call.key);
    if (options.undo) run.branches.undos.set(call.key, AsyncResource.bind(options.undo) as Undo);
    if (log?.position !== undefined) return this.recall(log, log.position);
    if (run.kind === 'recall') await run.branches.block({});
    for (let retryAt = log?.retryAt; ; retryAt = this.log?.retryAt) {
      if (retryAt !== undefined) await pauseUntil(call, retryAt);
      const ended = await this.tryOnce();
      if (ended instanceof ChildBusy) await pauseForChild(call, ended.child);
      else if (ended) return ended.result;
    }
  }

  private async recall({ key, result, failure, undo }: StepLog, position: number): Promise<T> {
    const { run, call, options } = this;
    if (options.undo && !undo && !failure) run.add({ type: 'step-begun', key, at: Date.now() });
    run.output.replay(run.fold.replay.stepOutput.get(key) ?? [], call.outer.keys);
    await call.outer.order.at(position, undefined);
    if (failure) throw this.blame(stepFailedError(call.name, failure));
    return jsonCopy(result) as T;
  }

  /** Gives nothing where there will be another attempt. */
  private async tryOnce(): Promise<{ result: T } | ChildBusy | undefined> {
    const { run, call } = this;
    const finish = run.branches.begin(call.key);
    try {
      while (mayHaveLostLease(run)) await checkLease(run);
      const child = run.fold.replay.children.size > 0 && (await quietChild(call));
      if (child) return new ChildBusy(child);
      const startedAt = Date.now();
      const ended = await (this.announce(startedAt)?.then(
        () => attempt(call),
        (error: unknown) => ({ error, cutShort: false }),
      ) ?? attempt(call));
      if ('error' in ended) {
        return ended.error instanceof ChildBusy ? ended.error : await this.fail(ended, startedAt);
      }
      const result = storedResult(call.name, ended.value, run.services.warnOnce);
      await this.record({ type: 'step', key: call.key, result, startedAt, at: Date.now() });
      return { result: jsonCopy(result) as T };
    } finally {
      finish();
    }
  }

  /**
   * What the log has to show even if the work never ends: that there may be something to undo, and that the
   * handler went on from a failure, which a retry must then leave as it is.
   */
  private announce(at: number): Promise<void> | undefined {
    const { run, call, options } = this;
    const { setbackAt, wentOnAt } = run.fold.replay;
    if (setbackAt > wentOnAt && !this.log && !continuesCall(call.name)) {
      run.add({ type: 'went-on' });
      run.branches.goingOn = run.stored();
    }
    if (!options.undo) return run.branches.goingOn;
    run.add({ type: 'step-begun', key: call.key, at });
    return Promise.all([run.branches.goingOn, run.stored()]).then(() => undefined);
  }

  /** Throws, unless there will be another attempt. */
  private async fail(
    { error, cutShort }: Exclude<Attempt<T>, { value: T }>,
    startedAt: number,
  ): Promise<undefined> {
    const { run, call, options } = this;
    const { attempts, backoffMs = 1000 } = options;
    const passes = isLibraryError(error) || error instanceof UsageError || isRunOver(error) || run.isOver;
    const isCounted = attempts !== undefined && !passes;
    const failure = failureOf(error, isCounted);
    const entry: StepFailedEntry = { type: 'step-failed', key: call.key, failure, startedAt, at: Date.now() };
    if (cutShort) entry.cutShort = true;
    if (!isCounted) {
      // Only the app's view of the task needs this entry, so the handler does not wait for the store.
      if (options.undo) run.branches.unrecorded.add(entry);
      if (options.undo || !passes) run.add(entry);
      if (!passes && !call.outer.keys && !readChildStep(call.name)) run.branches.toRedo.add(call.key);
      throw this.blame(error);
    }

    const made = (this.log?.retries ?? 0) + 1;
    if (made < attempts && (options.retryIf?.(error) ?? true)) {
      const pause = Math.min(backoffMs * 2 ** (made - 1), LONGEST_BACKOFF_MS);
      await this.record({ ...entry, retryAt: run.services.clock.now() + pause });
      return undefined;
    }
    await this.record({ ...entry, kept: true });
    throw this.blame(stepFailedError(call.name, failure, error));
  }

  private async record(entry: StepEntry | StepFailedEntry): Promise<void> {
    const { run, call } = this;
    const { unrecorded } = run.branches;
    unrecorded.add(entry);
    await run.output.busy;
    run.add(entry);
    await call.outer.order.at(run.fold.version, run.stored());
    unrecorded.delete(entry);
  }

  /** An error that passes through several steps belongs to the innermost. */
  private blame(error: unknown): unknown {
    const { failures } = this.run.branches;
    if (typeof error === 'object' && error !== null && !failures.has(error))
      failures.set(error, this.call.key);
    return error;
  }
}

function checkOptions(run: Run, options: StepOptions<never>): void {
  const { attempts, backoffMs, timeoutMs, undo } = options;
  checkKnown(options, OPTIONS, 'step()');
  if (attempts !== undefined && !(attempts >= 1))
    throw new UsageError('The attempts of step() must be 1 or more.');
  checkNumber(backoffMs, 'The backoffMs of step()');
  checkNumber(timeoutMs, 'The timeoutMs of step()', LONGEST_TIMER_MS);
  if (!undo) return;
  if (run.kind === 'bare')
    throw new UsageError(
      "A skill with respondWith: 'message' has no task, so its steps cannot have an undo.",
    );
}

import { setTimeout as sleep } from 'node:timers/promises';
import { untilAborted } from '../../outbound/until-aborted.js';
import { traced } from '../../telemetry/spans.js';
import { idempotencyKeyOf } from '../format/index.js';
import type { Run } from '../workflow/index.js';
import type { TaskFold } from '../state/index.js';
import type { StepRun } from '../task-context.js';
import { LEASE_MS, SWEEP_MS } from '../timing.js';
import { Scope } from './scope.js';

export interface StepCall<T> {
  name: string;
  key: string;
  /** Where it was called. */
  outer: Scope;
  work: (step: StepRun) => T | Promise<T>;
  timeoutMs: number | undefined;
}

/** `cutShort` says that the work was given up on, so that nobody knows whether it had its effect. */
export type Attempt<T> = { value: T } | { error: unknown; cutShort: boolean };

/** Does a step's work once. */
export async function attempt<T>({ name, key, outer, work, timeoutMs }: StepCall<T>): Promise<Attempt<T>> {
  const { run } = outer;
  const timeUp = timeoutMs === undefined ? undefined : new AbortController();
  const scope = new Scope(run, [...(outer.keys ?? []), key], timeUp?.signal);
  const timeOut = (): void =>
    timeUp?.abort(
      new DOMException(`The step ${JSON.stringify(name)} timed out after ${timeoutMs} ms.`, 'TimeoutError'),
    );
  const timer = timeUp && setTimeout(timeOut, timeoutMs);
  const step = { idempotencyKey: idempotencyKeyOf(ownerOfKey(run.fold, key), key) } as StepRun;
  let signal: AbortSignal | undefined;
  // Not enumerable, since handlers spread this object into the options of a request, or store it.
  Object.defineProperty(step, 'signal', {
    get: () => (signal ??= timeUp ? AbortSignal.any([run.signal, timeUp.signal]) : run.signal),
  });
  const attributes = { 'a2a.task.id': run.fold.id, 'a2a.step.name': name };
  try {
    const value = await traced('a2a step', { attributes }, async () => {
      const working = Promise.resolve(scope.enter(() => work(step)));
      return timeUp ? untilAborted(working, timeUp.signal) : working;
    });
    return { value };
  } catch (error) {
    return { error, cutShort: run.isOver || Boolean(timeUp?.signal.aborted) };
  } finally {
    clearTimeout(timer);
    // Work whose time is up may go on, and what it then calls must not pass for the handler's own.
    if (!timeUp?.signal.aborted) scope.hasEnded = true;
  }
}

/** The store would refuse a step's record from a process that was paused or cut off, but not its side effects. */
export function mayHaveLostLease({ lease }: Run): boolean {
  return Date.now() > lease.dueAt - SWEEP_MS;
}

export async function checkLease(run: Run): Promise<void> {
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

/** A task that retries another goes on with that one's keys. */
export function ownerOfKey({ id, retry }: TaskFold, key: string): string {
  return retry ? (retry.exceptions[key] ?? retry.keysOf) : id;
}

import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { types } from 'node:util';
import { Logger } from '@nestjs/common';
import { jsonCopy } from '../../content/to-parts.js';
import { traced } from '../../telemetry/spans.js';
import type { JsonValue } from '../../wire/json.js';
import { digest } from '../format/index.js';
import type { Run } from './run.js';
import { LEASE_MS, SWEEP_MS } from '../timing.js';

interface StepScope {
  run: Run;
  /** This step's key and those of the steps around it, outermost first. */
  keys: string[];
  finished: boolean;
}

const scopes = new AsyncLocalStorage<StepScope>();

/** Gives repeats of a name their own keys: `name#0`, `name#1`. */
export class Repeats {
  private readonly counts = new Map<string, number>();

  keyFor(name: string): string {
    const count = this.counts.get(name) ?? 0;
    this.counts.set(name, count + 1);
    return `${name}#${count}`;
  }
}

/** The keys of this run's steps that the calling code is inside of, if any. */
export function enclosingSteps(run: Run): string[] | undefined {
  const scope = run.steps.size > 0 ? scopes.getStore() : undefined;
  return scope?.run === run && !scope.finished ? scope.keys : undefined;
}

/** Throws unless the run still takes work. A step under way may go on while a question waits for it. */
export function assertOpen(run: Run): void {
  if (run.phase === 'over' || (run.phase === 'closing' && !enclosingSteps(run))) throw run.over();
}

export async function runStep<T>(
  run: Run,
  repeats: Repeats,
  name: string,
  work: (step: { idempotencyKey: string }) => T | Promise<T>,
): Promise<T> {
  assertOpen(run);
  const { fold } = run;
  const outer = enclosingSteps(run);
  // Inner steps are counted within their step, since a run that skips it never meets them.
  const key = repeats.keyFor(`${outer?.at(-1) ?? ''}/${JSON.stringify(name)}`);
  if (fold.steps.has(key)) {
    run.output.replay(fold.stepOutput.get(key) ?? [], outer);
    return jsonCopy(fold.steps.get(key)) as T;
  }

  const scope: StepScope = { run, keys: [...(outer ?? []), key], finished: false };
  const attributes = { 'a2a.task.id': fold.id, 'a2a.step.name': name };
  let settled!: () => void;
  const underWay = new Promise<void>((resolve) => (settled = resolve));
  run.steps.add(underWay);
  try {
    while (mayHaveLostLease(run)) await checkLease(run);
    const idempotencyKey = digest([fold.id, key]);
    const value = await traced('a2a step', { attributes }, async () =>
      scopes.run(scope, work, { idempotencyKey }),
    );
    // Not an error: the work is done, and the handler may not look at its result.
    if (ArrayBuffer.isView(value) || types.isMap(value) || types.isSet(value)) {
      new Logger('A2A').warn(
        `The step ${JSON.stringify(name)} returned a ${value.constructor.name}, which does not survive JSON. Return text, a list or a plain object.`,
      );
    }
    const result = jsonCopy(value) as JsonValue | undefined;
    await run.output.busy;
    run.add({ type: 'step', key, result });
    await run.stored();
    return jsonCopy(result) as T;
  } finally {
    scope.finished = true;
    run.steps.delete(underWay);
    settled();
  }
}

/** The store would refuse the step's record from a process that was paused or cut off, but not its side effects. */
function mayHaveLostLease({ writer }: Run): boolean {
  return Date.now() > writer.dueAt - SWEEP_MS;
}

async function checkLease(run: Run): Promise<void> {
  const { fold, writer, services } = run;
  try {
    await services.log.leases.renew([{ id: fold.id, lease: writer.lease }], Date.now() + LEASE_MS);
    run.onHead(await services.log.head(fold.id));
  } catch {
    await sleep(500);
  }
  if (run.phase === 'over') throw run.over();
}

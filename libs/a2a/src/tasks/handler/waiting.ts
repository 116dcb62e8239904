import { Logger } from '@nestjs/common';
import { jsonCopy } from '../../content/to-parts.js';
import type { Contract } from '../../contracts/index.js';
import { quote } from '../../wire/errors.js';
import { problemsInWords } from '../../wire/problem.js';
import { UsageError } from '../exceptions.js';
import { waitLabel, type Wait } from '../format/index.js';
import type { WaitState } from '../replay/index.js';
import type { Run } from '../workflow/index.js';
import { checkNumber, LATEST_TIME } from './pauses.js';
import type { Scope } from './scope.js';

/** The time at which a deadline passes; `undefined` if there is none. */
export function deadlineIn(run: Run, timeoutMs: number | undefined, call: string): number | undefined {
  checkNumber(timeoutMs, `The timeoutMs of ${call}`);
  if (timeoutMs === undefined) return undefined;
  return Math.min(run.services.clock.now() + timeoutMs, LATEST_TIME);
}

export async function sleep(scope: Scope, name: string, end: number | Date): Promise<void> {
  const { run } = scope;
  scope.assertCanWait('sleep()');
  // A time that has passed is no mistake: `date - Date.now()` comes to that on a later run.
  const until =
    typeof end === 'number' ? run.services.clock.now() + end : (end as Date | undefined)?.getTime?.();
  if (until === undefined || !(until <= LATEST_TIME)) {
    throw new UsageError(`sleep() takes a name, and then milliseconds or a valid Date, not ${String(end)}.`);
  }
  await wait(scope, { kind: 'sleep', name, until: Math.max(until, 0) });
}

/** Gives the event's data, or `undefined` once the time is up. */
export async function waitFor(
  scope: Scope,
  name: string,
  contract: Contract | undefined,
  timeoutMs: number | undefined,
): Promise<unknown> {
  const { run } = scope;
  scope.assertCanWait('waitFor()');
  return wait(scope, { kind: 'event', name, until: deadlineIn(run, timeoutMs, 'waitFor()') }, contract);
}

type Asked = Pick<Wait, 'name' | 'until'> & { kind: 'sleep' | 'event' };

function wait(scope: Scope, asked: Asked, contract?: Contract): Promise<unknown> {
  const { run, order } = scope;
  const { waits } = run.fold.replay;
  const { clock } = run.services;
  const { kind, name } = asked;
  // A sibling's question has ended the run, but this wait has been reached, and its time runs from now.
  if (!run.isWaiting) scope.assertOpen();

  return scope.withKey(waitLabel(kind, name), `the wait ${JSON.stringify(name)}`, async (key) => {
    if (run.kind === 'recall' && waits.get(key)?.position === undefined) await run.branches.block({});
    if (!waits.get(key)) run.add({ type: 'wait', key, at: clock.now(), until: asked.until });
    for (;;) {
      scope.assertOpen();
      const known = waits.get(key) as WaitState;
      if (known.position !== undefined) return order.at(known.position, resultOf(run, known, contract));
      const { until } = known;
      const hasEvent = kind === 'event' && waits.nextEvent(name, until) !== undefined;
      if (hasEvent) await order.first(takeEvent(run, { kind, key, name, until }, contract));
      else if (until !== undefined && until <= clock.now()) run.add({ type: 'wait-over', key });
      else {
        const watch = until === undefined ? undefined : (wake: () => void) => clock.at(until, wake);
        await run.branches.block({ wait: { kind, key, name, until }, watch });
      }
    }
  });
}

/** Gives the next event to this wait, or passes over it. Another wait of the same name may take it first. */
async function takeEvent(
  run: Run,
  { key, name, until }: Wait,
  contract: Contract | undefined,
): Promise<void> {
  const { waits } = run.fold.replay;
  const event = waits.nextEvent(name, until);
  const verdict = event && (await contract?.parse(jsonCopy(event.data) ?? null));
  if (!event || waits.nextEvent(name, until) !== event) return;
  if (!verdict || verdict.ok) return run.add({ type: 'wait-over', key, event: event.index });
  run.add({ type: 'event-skipped', event: event.index });
  new Logger('A2A').warn(
    `Task ${run.fold.id} passed over an event ${quote(name)} that breaks its schema: ${quote(problemsInWords(verdict.problems))}`,
  );
}

/** The handler may act on it, so it is stored first. */
async function resultOf(run: Run, { event }: WaitState, contract: Contract | undefined): Promise<unknown> {
  await run.stored();
  if (!event) return undefined;
  const data = jsonCopy(event.data) ?? null;
  const verdict = await contract?.parse(data);
  if (!verdict || verdict.ok) return verdict ? verdict.value : data;
  throw new Error(
    `The event ${quote(event.name)}, which an earlier run took, breaks its new schema: ${problemsInWords(verdict.problems)}.`,
  );
}

import { jsonCopy, type JsonValue } from '../../wire/json.js';
import type { Contract } from '../../contracts/index.js';
import { problemsInWords } from '../../wire/problem.js';
import { UsageError } from '../exceptions.js';
import { waitLabel, type EndedEntry, type Outcome } from '../format/index.js';
import { parseForRun, type KeptEvent, type Operation } from '../state/index.js';
import { declaredFields, keepDefaults, keepFields } from './fields.js';
import type { Run } from './run.js';
import type { Scope } from './scope.js';

/** Beyond this there is no `Date`. */
const LATEST_TIME = 8.64e15;

export function checkMs(value: number | undefined, what: string, most = Infinity): void {
  if (value === undefined || (typeof value === 'number' && value >= 0 && value <= most)) return;
  const range = most === Infinity ? '0 or more' : `from 0 to ${most}`;
  throw new UsageError(`${what} must be a number of milliseconds, ${range}, and not ${String(value)}.`);
}

/** The time at which a deadline passes; `undefined` if there is none. */
export function deadlineIn(run: Run, timeoutMs: number | undefined, call: string): number | undefined {
  // As for a sleep, a time that has passed is no mistake.
  const ms = typeof timeoutMs === 'number' && timeoutMs < 0 ? 0 : timeoutMs;
  checkMs(ms, `The timeoutMs of ${call}`);
  return ms === undefined ? undefined : Math.min(run.services.clock.now() + ms, LATEST_TIME);
}

/** The end of a sleep. A time that has passed is no mistake: `date - Date.now()` comes to that on a later run. */
export function endOfSleep(run: Run, end: number | Date): number {
  const until =
    typeof end === 'number' ? run.services.clock.now() + end : (end as Date | undefined)?.getTime?.();
  if (until !== undefined && until <= LATEST_TIME) return Math.max(until, 0);
  throw new UsageError(`sleep() takes a name, and then milliseconds or a valid Date, not ${String(end)}.`);
}

interface Waiting {
  kind: 'sleep' | 'event';
  name: string;
  /** Counts only on the run that first comes to the wait. */
  until: number | undefined;
  contract?: Contract;
  isAbandoned: () => boolean;
}

/** Gives the event's data, or `undefined` once the time is up. */
export function wait(scope: Scope, { kind, name, until, contract, isAbandoned }: Waiting): Promise<unknown> {
  const { run, replay } = scope;
  const { journal } = run.fold;
  const key = scope.nextKey(waitLabel(kind, name));
  const { turn, position } = replay;
  const what = `the ${kind === 'sleep' ? 'sleep' : 'wait for'} ${JSON.stringify(name)}`;
  if (contract) run.hooks.set(key, { contract });

  async function waitOut(record: Operation | undefined, { after }: { after?: number }): Promise<EndedEntry> {
    // A sleep that a run passed over, to ask again what it now follows, has the time of an earlier answer.
    const isStale =
      kind === 'sleep' &&
      record?.dropped &&
      position > record.after &&
      journal.all.some((one) => one.answer && one.position > record.after && one.position <= position);
    if (isStale) run.add({ type: 'reopened', keys: [key] });
    if (!record || isStale)
      run.add({
        type: 'begun',
        key,
        kind,
        after,
        at: run.services.clock.now(),
        until,
        checked: contract && true,
      });
    const own = journal.operations.get(key);
    if (!own) throw run.overError();
    const next = (): KeptEvent | undefined =>
      kind === 'event' ? journal.nextEvent(name, own.until) : undefined;
    const when = { dueAt: () => journal.dueAt(own), eventIndex: () => next()?.index };
    for (;;) {
      await run.waits.until({ key, turn, isAbandoned, stayMs: run.stayMs, ...when });
      const event = next();
      if (!event) return { type: 'ended', key, kind, failed: kind === 'event' || undefined };
      const verdict =
        contract && (await replay.first(Promise.resolve(contract.parse(jsonCopy(event.data) ?? null))));
      const fields = contract && declaredFields(contract.inputSchema, event.data);
      if (!verdict || verdict.ok) return { type: 'ended', key, kind, event: event.index, fields };
      run.add({ type: 'event-skipped', event: event.index, problems: verdict.problems });
    }
  }

  function dataIn({ event }: Outcome): JsonValue | undefined {
    const taken = event === undefined ? undefined : journal.events[event];
    return taken && (jsonCopy(taken.data) ?? null);
  }

  async function read({ outcome = {} }: Operation): Promise<unknown> {
    const data = dataIn(outcome);
    if (data === undefined || !contract) return data;
    const verdict = await parseForRun(
      run,
      [key, data],
      contract,
      data,
      journal.events[outcome.event ?? -1]?.at,
    );
    const event = `The event ${JSON.stringify(name)}, which an earlier run took,`;
    if (!verdict.ok)
      return run.stick(
        `${event} breaks the schema of its waitFor: ${problemsInWords(verdict.problems)}. Let the schema take it again.`,
      );
    keepFields(run, event, contract.inputSchema, data, outcome.fields);
    return keepDefaults(run, key, contract.inputSchema, data, verdict.value);
  }

  return scope.perform({ key, kind, what, do: waitOut, read, valueIn: contract ? undefined : dataIn });
}

import { atTime, type Checked, type Contract, type Generated } from '../../contracts/index.js';
import type { JsonValue } from '../../wire/json.js';
import { digest, type Entry } from '../format/index.js';
import type { TaskFold } from './fold.js';

/** As much of a run as it takes to record something. */
export interface Recorder {
  readonly fold: TaskFold;
  add(entry: Entry): void;
  stored(): Promise<void>;
}

/**
 * Parses input, an answer or an event for a handler. A default such as `randomUUID()` has the same value in every run,
 * since it is stored before the handler can act on it. `subject` tells this use of the contract from the task's others, and has no secret.
 * What was accepted at `acceptedAt` stays valid, though a rule such as "in the future" would now refuse it.
 */
export async function parseForRun(
  run: Recorder,
  subject: [key: string, stored: JsonValue | undefined],
  contract: Contract,
  json: JsonValue,
  acceptedAt: number | undefined,
): Promise<Checked<unknown>> {
  const parse = async (values?: Generated): Promise<Checked<unknown>> => {
    const checked = await contract.parse(json, values);
    return checked.ok || acceptedAt === undefined
      ? checked
      : atTime(acceptedAt, () => contract.parse(json, values));
  };
  if (!contract.generates) return parse();
  return withGenerated(run, [subject[0], subject[1] ?? null], parse);
}

/** Gives `read` the values that it has generated before for this `subject`, and stores those that it adds. */
export async function withGenerated<T>(
  run: Recorder,
  subject: unknown,
  read: (values: Generated) => Checked<T> | Promise<Checked<T>>,
): Promise<Checked<T>> {
  const { values, record } = generatedFor(run, subject);
  const checked = await read(values);
  if (checked.ok && record()) await run.stored();
  return checked;
}

/** A copy of the values that the task has for this `subject`. `record` adds it to the log if it has gained any, and says so. */
export function generatedFor(run: Recorder, subject: unknown): { values: Generated; record: () => boolean } {
  const of = digest(subject);
  const values = { ...run.fold.generated?.get(of) };
  const known = Object.keys(values).length;
  const record = (): boolean => {
    const hasMore = Object.keys(values).length > known;
    if (hasMore) run.add({ type: 'generated', of, values });
    return hasMore;
  };
  return { values, record };
}

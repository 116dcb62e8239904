import { ConflictException } from '@nestjs/common';
import { namesOf, type EndedEntry } from '../format/index.js';
import { isInDoubt, type Operation, type TaskFold } from '../state/index.js';
import type { Codec } from '../workflow/index.js';
import { operationName } from './records.js';

/** The app's steps in doubt that the task has not gone on from: those with no outcome, and these `failures`. */
export function openDoubts({ journal }: TaskFold, failures: Operation[]): Operation[] {
  return journal.all.filter(
    (one) =>
      isInDoubt(one) &&
      one.takesKey !== undefined &&
      !one.dropped &&
      (!one.outcome || failures.includes(one)),
  );
}

/** The step of these `doubts` for each name: the one that the record shows, or a step's own, which is all that a stuck task's message gives. */
export function stepsNamed(fold: TaskFold, doubts: Operation[], given: string[]): Operation[] {
  const names = doubts.map((one) => operationName(fold, one));
  const found = new Set<Operation>();
  for (const name of given) {
    const [step, other] = doubts.filter(({ key }, index) =>
      names.includes(name) ? names[index] === name : namesOf(key).at(-1) === name,
    );
    if (!step || other || found.has(step))
      throw new ConflictException(
        `\`done\` names ${JSON.stringify(name)}, which must be exactly one of the steps in doubt that the task has not gone on from: ${JSON.stringify(names)}.`,
      );
    found.add(step);
  }
  return [...found];
}

/** The outcomes of those `doubts` that an operator has found to be done, with these `results` by name. */
export function foundDone(
  fold: TaskFold,
  doubts: Operation[],
  results: Record<string, unknown>,
  codec: Codec,
): EndedEntry[] {
  const values = Object.values(results);
  return stepsNamed(fold, doubts, Object.keys(results)).map(({ key }, index) => ({
    type: 'ended',
    kind: 'step',
    key,
    at: Date.now(),
    changes: true,
    ...codec.encode(values[index]),
  }));
}

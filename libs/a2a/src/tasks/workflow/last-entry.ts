import { fieldsOf, type FileTarget } from '../../content/to-parts.js';
import { RESPONSE, statusEntry, type Entry, type Wait } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import type { Outcome } from './outcome.js';
import { render } from './render.js';

/** The entry with which a run ends, once its output has gone out. */
export function lastEntry(
  outcome: Outcome,
  fold: TaskFold,
  waits: () => Wait[],
  target: () => FileTarget,
): Entry | Promise<Entry> {
  if (outcome.kind === 'asking') return outcome.question();
  if (outcome.kind === 'suspended') return { type: 'suspended', waits: waits() };
  if (outcome.kind === 'ended') {
    const { state, content = {}, error } = outcome;
    const rendered = Promise.resolve(render(fieldsOf(content), target));
    return rendered.then((parts) => ({ ...statusEntry(fold, state, parts), error }));
  }
  const parts = outcome.resultInStatus ? fold.artifacts.get(RESPONSE)?.parts.slice() : undefined;
  return statusEntry(fold, 'TASK_STATE_COMPLETED', parts);
}

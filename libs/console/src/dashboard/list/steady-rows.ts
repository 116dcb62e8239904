import { useState } from 'react';
import type { TaskRow, TaskRows } from '../../../../a2a/src/server/dashboard/views.js';

export interface SteadyRow extends TaskRow {
  /** It has left its queue. */
  isGone?: boolean;
  /** Its note is no longer true, and only keeps the row's height. */
  isNoteOld?: boolean;
}

interface Steady extends TaskRows {
  rows: SteadyRow[];
}

/**
 * The rows of a live page, each kept where it was first drawn, so that nothing moves under a finger. A queue, whose
 * oldest row is first, adds new ones at its end. All other changes of place wait for `catchUp`.
 */
export function useSteadyRows(
  latest: TaskRows,
  isQueue: boolean,
): Steady & { isBehind: boolean; catchUp: () => void } {
  const [state, setState] = useState<{ of: TaskRows; shown: Steady }>({ of: latest, shown: latest });
  let { shown } = state;
  if (state.of !== latest) {
    // No row can take another's place on a page that is hidden, was empty or is now.
    const isFree = document.hidden || shown.rows.length === 0 || latest.rows.length === 0;
    shown = isFree ? latest : merged(shown, latest, isQueue);
    setState({ of: latest, shown });
  }
  const idsOf = ({ rows }: TaskRows): string => rows.map(({ id }) => id).join();
  return {
    ...shown,
    isBehind: idsOf(shown) !== idsOf(latest) || shown.rows.some(({ isNoteOld }) => isNoteOld),
    catchUp: () => setState({ of: latest, shown: latest }),
  };
}

function merged(shown: Steady, latest: TaskRows, isQueue: boolean): Steady {
  const unseen = new Map(latest.rows.map((row) => [row.id, row]));
  const rows = shown.rows.map((old): SteadyRow => {
    const row = unseen.get(old.id);
    unseen.delete(old.id);
    if (!row) return { ...old, isGone: isQueue };
    return { ...row, summary: old.summary, note: old.note, isNoteOld: row.note !== old.note };
  });
  return isQueue ? { ...latest, rows: [...rows, ...unseen.values()] } : { ...shown, rows };
}

import { invalidParam } from '../../wire/errors.js';
import type { TaskFold } from '../state/index.js';
import { isTaskId } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import type { TaskFilter, TaskPage } from '../store.js';

export interface Listing<T> {
  items: T[];
  /** Absent on the last page. */
  cursor: string | undefined;
}

/** One page of tasks, the latest change of status first. Each is loaded only for as long as `view` needs it. */
export async function listTasks<T>(
  log: TaskLog,
  filter: TaskFilter,
  page: TaskPage,
  view: (fold: TaskFold) => T,
  isFull?: () => boolean,
): Promise<Listing<T>> {
  const found = await log.index.list(filter, { ...page, limit: page.limit + 1 });
  const items: T[] = [];
  let taken = 0;
  for (const head of found) {
    if (taken === page.limit || isFull?.()) break;
    taken += 1;
    const fold = await log.load(head);
    if (fold) items.push(view(fold));
  }
  const last = found.length > taken ? found[taken - 1] : undefined;
  return { items, cursor: last && Buffer.from(`${last.updatedAt} ${last.id}`).toString('base64url') };
}

export function readCursor(cursor: string | undefined, field: string): TaskPage['after'] {
  if (!cursor) return undefined;
  const [time = '', id = ''] = Buffer.from(cursor, 'base64url').toString().split(' ');
  if (!/^\d{1,15}$/.test(time) || !isTaskId(id)) throw invalidParam(field, 'is not one that a listing gave');
  return { updatedAt: Number(time), id };
}

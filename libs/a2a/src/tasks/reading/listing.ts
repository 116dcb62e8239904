import { setImmediate as nextTurn } from 'node:timers/promises';
import { invalidParam } from '../../wire/errors.js';
import { isTaskId } from '../format/index.js';
import type { TaskLog } from '../log/index.js';
import { memory, weightOf, type Permit } from '../../platform/back-pressure/index.js';
import type { TaskFilter, TaskHead, TaskPage } from '../store.js';

export interface Listing<T> {
  items: T[];
  /** Absent on the last page. */
  cursor: string | undefined;
}

/** Heads per query, once a first has not filled the page. */
const REFILL = 200;
/** How long a listing may hold the event loop, where the store answers without giving it up. */
const SLICE_MS = 5;

/**
 * One page of tasks, the latest change of status first. `itemOf` gives what is shown of a task, or `undefined` to
 * leave it out. The page ends early once it weighs `maxWeight`, or the process has no room for more.
 */
export async function listTasks<T>(
  log: TaskLog,
  filter: TaskFilter,
  page: TaskPage,
  itemOf: (head: TaskHead) => Promise<T | undefined>,
  maxWeight = Infinity,
): Promise<Listing<T>> {
  const items: T[] = [];
  let [weight, isFull, turnAt] = [0, page.limit <= 0, performance.now()];
  let last: TaskPage['after'];
  let permit: Permit | undefined;
  try {
    for (let limit = page.limit + 1; ; limit = Math.max(limit, REFILL)) {
      const heads = await log.index.list(filter, { limit, after: last ?? page.after });
      for (const head of heads) {
        if (isFull) return { items, cursor: last && cursorAt(last) };
        if (performance.now() - turnAt > SLICE_MS) turnAt = await nextTurn().then(() => performance.now());
        last = head;
        const item = await itemOf(head);
        if (item === undefined) continue;
        items.push(item);
        const added = weightOf(item);
        weight += added;
        // A page of ordinary tasks is whole even when large ones have filled the memory.
        const hasRoom = memory.requests.hasRoom(added);
        permit?.release();
        permit = memory.requests.charge(weight);
        isFull = items.length >= page.limit || weight >= maxWeight || !hasRoom;
      }
      if (heads.length < limit) return { items, cursor: undefined };
    }
  } finally {
    permit?.releaseSoon();
  }
}

export function cursorAt({ updatedAt, id }: NonNullable<TaskPage['after']>): string {
  return Buffer.from(`${updatedAt} ${id}`).toString('base64url');
}

export function readCursor(cursor: string | undefined, field: string): TaskPage['after'] {
  if (!cursor) return undefined;
  const [time = '', id = ''] = Buffer.from(cursor, 'base64url').toString().split(' ');
  if (!/^\d{1,15}$/.test(time) || !isTaskId(id)) throw invalidParam(field, 'is not one that a listing gave');
  return { updatedAt: Number(time), id };
}

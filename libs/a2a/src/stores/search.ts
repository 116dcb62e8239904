import type { TaskHead } from '../tasks/store.js';

type Place = Pick<TaskHead, 'updatedAt' | 'id'>;

/** Compares two tasks by their places in a listing. */
export function listingOrder(oldestFirst = false): (a: Place, b: Place) => number {
  const sign = oldestFirst ? 1 : -1;
  return (a, b) => sign * (a.updatedAt - b.updatedAt || (a.id < b.id ? -1 : a.id > b.id ? 1 : 0));
}

/**
 * Text as it is searched, the same in every store, since databases differ on the case of all but ASCII. Upper case
 * has one form for "ß" and "ss", and for both small sigmas. What no column can hold becomes U+FFFD.
 */
export function searchable(text: string): string {
  return text
    .normalize('NFKC')
    .toUpperCase()
    .replace(/[\0\p{Surrogate}]/gu, '\ufffd');
}

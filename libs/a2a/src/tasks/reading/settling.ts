import { isActive } from '../../wire/states.js';
import type { Entry } from '../format/index.js';
import type { Cursor } from './cursor.js';

/** The version at which the task next ends, asks or is stuck, for a cursor that stands at `version`; or else at which it was closed. */
export async function untilSettled(cursor: Cursor, version: number): Promise<number> {
  const settles = (entry: Entry): boolean =>
    entry.type === 'stuck' || (entry.type === 'status' && !isActive(entry.status.state));
  for (let page = await cursor.next(); page; page = await cursor.next()) {
    const index = page.entries.findIndex(settles);
    if (index >= 0) return version + index + 1;
    version += page.entries.length;
  }
  return version;
}

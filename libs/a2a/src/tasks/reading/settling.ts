import { isActive } from '../../wire/states.js';
import type { Cursor } from './cursor.js';

/** The version at which the task next ends or asks, for a cursor that stands at `version`; or else at which it was closed. */
export async function untilSettled(cursor: Cursor, version: number): Promise<number> {
  for (let page = await cursor.next(); page; page = await cursor.next()) {
    const index = page.entries.findIndex((entry) => entry.type === 'status' && !isActive(entry.status.state));
    if (index >= 0) return version + index + 1;
    version += page.entries.length;
  }
  return version;
}

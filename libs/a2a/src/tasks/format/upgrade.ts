import type { Entry, StatusEntry } from './entries.js';
import type { Question } from './messages.js';

// Entries are never rewritten in the store. Those of format 1 become today's here, one for one, as they are read.

/** A stored entry, in today's format. */
export function readEntry(text: string): Entry {
  const entry = JSON.parse(text) as Entry;
  if (entry.type === 'inherited' && entry.entry.type === 'status') upgradeQuestion(entry.entry);
  return entry.type === 'status' ? upgradeQuestion(entry) : entry;
}

/** While input awaited a yes, format 1 stored any question as an `ask`, with its true kind and schema in `really`. */
function upgradeQuestion(entry: StatusEntry): StatusEntry {
  const { really, ...question } = (entry.question ?? {}) as Question & { really?: Question };
  if (really) entry.question = { ...question, kind: really.kind, schema: really.schema };
  return entry;
}

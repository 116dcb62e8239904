import type { JsonValue } from '../../../../a2a/src/wire/json.js';
import type { Message } from '../../../../a2a/src/wire/types.js';

const LENGTH = 100;

/** What a request said, in one line: its text, its values and the names of its files. */
export function summaryOf({ parts }: Message): string {
  const said = parts.flatMap(({ text, data, filename }) => text ?? filename ?? valuesOf(data));
  return said.filter(Boolean).slice(0, LENGTH).join(' · ').slice(0, LENGTH);
}

function valuesOf(data: JsonValue | undefined): string[] {
  if (data === undefined || data === null) return [];
  return typeof data === 'object' ? Object.values(data).flatMap(valuesOf) : [String(data)];
}

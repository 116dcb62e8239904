import type { JsonValue } from '../wire/json.js';
import type { Part } from '../wire/types.js';

const LENGTH = 200;
/** Empty values add no text, so their number needs a bound of its own. */
const VALUES = 200;

/** The first words, values and file names among these parts, for a person to search by. */
export function summaryOf(parts: readonly Part[]): string {
  let [summary, left] = ['', VALUES];
  const add = (value: JsonValue | undefined): boolean => {
    if (typeof value === 'string' || typeof value === 'number') {
      summary += `${summary && ' '}${String(value).slice(0, LENGTH)}`;
    } else if (value && typeof value === 'object' && --left > 0) {
      return (Array.isArray(value) ? value : Object.values(value)).every(add);
    }
    return summary.length < LENGTH && --left > 0;
  };
  parts.every(({ text, data, filename }) => add(text ?? data ?? filename));
  return summary.slice(0, LENGTH);
}

import { type A2aError, invalidParam } from './errors.js';

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

export function tooDeep(limit: number): A2aError {
  return invalidParam('request', `nests deeper than the ${limit} levels that limits.depth allows`);
}

/** Whether a parsed value has more than `limit` levels. It never descends further than that. */
export function nestsDeeper(value: unknown, limit: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (limit <= 0) return true;
  for (const item of Array.isArray(value) ? value : Object.values(value)) {
    if (nestsDeeper(item, limit - 1)) return true;
  }
  return false;
}

/**
 * Overwrites with spaces whatever JSON text nests below `limit`, and tells whether there was any. Parsing
 * megabytes of brackets would exhaust the heap; what is left parses cheaply and still has the request's id.
 */
export function blankDeepJson(json: Buffer, limit: number): boolean {
  let found = false;
  let depth = 0;
  let start = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (depth++ === limit) {
        found = true;
        start = at + 1;
      }
    } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === limit) {
      json.fill(' ', start, at);
    }
  }
  if (depth > limit) json.fill(' ', start);
  return found;
}

import { A2aError, invalidParam } from './errors.js';
import type { Limits } from './limits.js';

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

export function tooDeep(limit: number): A2aError {
  return invalidParam('request', `nests deeper than the ${limit} levels that limits.depth allows`);
}

/** Once parsed, `{}` takes twenty times its bytes, so the size of a request does not bound its cost. */
export function maxContainers({ requestBytes }: Pick<Limits, 'requestBytes'>): number {
  return Math.max(10_000, Math.floor(requestBytes / 16));
}

export function tooDense(limits: Pick<Limits, 'requestBytes'>): A2aError {
  return new A2aError(
    'TooLarge',
    `The request holds more than the ${maxContainers(limits)} objects and lists that limits.requestBytes allows.`,
  );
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
 * Overwrites with spaces whatever JSON text nests below `limit`, and counts the objects and lists that are left.
 * Parsing megabytes of brackets would exhaust the heap; what is left still has the request's id.
 */
export function blankDeepJson(json: Buffer, limit: number): { deep: boolean; containers: number } {
  let deep = false;
  let containers = 0;
  let depth = 0;
  let start = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (depth <= limit) containers++;
      if (depth++ === limit) {
        deep = true;
        start = at + 1;
      }
    } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === limit) {
      json.fill(' ', start, at);
    }
  }
  if (depth > limit) json.fill(' ', start);
  return { deep, containers };
}

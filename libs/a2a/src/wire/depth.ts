import { A2aError, invalidParam } from './errors.js';
import type { Limits } from './limits.js';

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, COMMA, COLON] =
  Buffer.from('"\\[]{},:');
/** Past this, a string is long enough for a native search to beat a loop. */
const SHORT_STRING = 64;

/** What a JSON text holds. */
export interface Structure {
  deep: boolean;
  /** Objects and lists. */
  containers: number;
  values: number;
  properties: number;
}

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
  if (Array.isArray(value)) return value.some((item) => nestsDeeper(item, limit - 1));
  // `Object.values` is several times slower on an object with very many keys.
  for (const key in value) if (nestsDeeper(value[key as keyof object], limit - 1)) return true;
  return false;
}

/**
 * Overwrites with spaces whatever JSON text nests below `limit`, and counts what is left.
 * Parsing megabytes of brackets would exhaust the heap; what is left still has the request's id.
 */
export function blankDeepJson(json: Buffer, limit: number): Structure {
  let deep = false;
  let containers = 0;
  let values = 1;
  let properties = 0;
  let depth = 0;
  let start = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      at = endOfString(json, at + 1);
    } else if (byte === COMMA) {
      values++;
    } else if (byte === COLON) {
      properties++;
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
  return { deep, containers, values, properties };
}

function endOfString(json: Buffer, from: number): number {
  for (let at = from; ; at++) {
    const far = Math.min(at + SHORT_STRING, json.length);
    for (; at < far; at++) {
      if (json[at] === QUOTE) return at;
      if (json[at] === BACKSLASH) at++;
    }
    const quote = json.indexOf('"', at);
    if (quote < 0) return json.length;
    let escapes = 0;
    while (quote - escapes > at && json[quote - escapes - 1] === BACKSLASH) escapes++;
    if (escapes % 2 === 0) return quote;
    at = quote;
  }
}

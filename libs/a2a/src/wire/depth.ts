import { A2aError, invalidParam } from './errors.js';
import type { Limits } from './limits.js';

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, COMMA, COLON] =
  Buffer.from('"\\[]{},:');
/** Past this, a string is long enough for a native search to beat a loop. */
const SHORT_STRING = 64;

/** An object with more keys than this is a map. */
const RECORD_KEYS = 1000;

/** What a JSON text holds. */
export interface Structure {
  deep: boolean;
  /** The refusal of text that would take too long to parse. The counts then stop where that was found. */
  tooCostly?: A2aError;
  /** Objects and lists. */
  containers: number;
  values: number;
  properties: number;
}

export function tooLarge({ requestBytes }: Pick<Limits, 'requestBytes'>): A2aError {
  return new A2aError(
    'TooLarge',
    `The request is larger than the ${requestBytes} bytes that limits.requestBytes allows. Send large files by URL.`,
  );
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

export function tooManyKeys({ keys }: Pick<Limits, 'keys'>): A2aError {
  return new A2aError(
    'TooLarge',
    `The request holds more than the ${keys} keys that limits.keys allows. Send a list in place of so large a map.`,
  );
}

/**
 * Counts the keys that cost several times what a record's do: each new name, and each key of a large map.
 * It keeps only their hashes, so it may miss a few. The hash is random, so that no sender can choose which.
 */
export class KeyCount {
  private readonly hashes = new Set<number>();
  private readonly factor = (Math.random() * 2 ** 32) | 1;
  private ofMaps = 0;

  /** Gives the count with the key in these bytes, which is the `nth` of its object. */
  add(bytes: Uint8Array, start: number, end: number, nth: number): number {
    if (nth > RECORD_KEYS) return this.hashes.size + ++this.ofMaps;
    let hash = this.factor;
    for (let at = start; at < end; at++) {
      hash = Math.imul(hash ^ bytes[at]!, this.factor);
      hash ^= hash >>> 15;
    }
    return this.hashes.add(hash >> 1).size + this.ofMaps;
  }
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
 * Overwrites with spaces whatever JSON text nests below `limits.depth`, and counts what is left.
 * Parsing megabytes of brackets would exhaust the heap; what is left still has the request's id.
 */
export function scanJson(json: Buffer, limits: Pick<Limits, 'depth' | 'keys' | 'requestBytes'>): Structure {
  const limit = limits.depth;
  const containerLimit = maxContainers(limits);
  const keys = json.length > limits.keys ? new KeyCount() : undefined;
  let tooCostly: A2aError | undefined;
  const keysAtDepth: number[] = [];
  let [stringStart, stringEnd] = [0, 0];
  let deep = false;
  let containers = 0;
  let values = 1;
  let properties = 0;
  let depth = 0;
  let start = 0;
  // A bracket that closes nothing ends the parse, and each level below zero would be a new key of `keysAtDepth`.
  for (let at = 0; at < json.length && !tooCostly && depth >= 0; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      stringStart = at + 1;
      at = stringEnd = endOfString(json, stringStart);
    } else if (byte === COMMA) {
      values++;
    } else if (byte === COLON) {
      properties++;
      const nth = depth > limit ? 0 : (keysAtDepth[depth] = (keysAtDepth[depth] ?? 0) + 1);
      if (keys && keys.add(json, stringStart, stringEnd, nth) > limits.keys) tooCostly = tooManyKeys(limits);
      // Or each colon of text that is no JSON would read the same string again.
      stringStart = stringEnd;
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (depth <= limit && ++containers > containerLimit) tooCostly = tooDense(limits);
      if (depth < limit) keysAtDepth[depth + 1] = 0;
      if (depth++ === limit) {
        deep = true;
        start = at + 1;
      }
    } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === limit) {
      json.fill(' ', start, at);
    }
  }
  if (depth > limit) json.fill(' ', start);
  return { deep, tooCostly, containers, values, properties };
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

import { isDeepStrictEqual } from 'node:util';
import { essenceOf, isJsonMediaType, parseMediaType } from '../../content/media-type.js';
import { resolveRef, simplified } from '../../contracts/index.js';
import { isJsonObject, listOf, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';

/** What a task has in place of a secret. */
export const HIDDEN = '********';

const PASSWORD = /password/i;
/** The name of a field in which a secret is typed twice. */
const COPY = /confirm|repeat|again|retype/i;

/** Another agent's schema may have references that never end. */
const MAX_REFERENCES = 200;

/** Each secret takes one search of a message's texts. A text that would take it past this many characters is hidden whole. */
const MAX_SEARCHED = 2 ** 29;

const known = new WeakMap<JsonObject, string[]>();

/** Among the names of secrets: the value is one as a whole. */
const WHOLE = '';

/** The names of a schema's `writeOnly`, `format: 'password'` and password fields, at any depth. */
export function secretNamesOf(schema: JsonObject | undefined): string[] {
  if (!schema) return [];
  let names = known.get(schema);
  if (!names)
    known.set(
      schema,
      (names = isSecret(schema, schema) ? [WHOLE] : [...new Set(namesWithin(schema, schema))]),
    );
  return names;
}

function namesWithin(node: JsonValue | undefined, root: JsonObject): string[] {
  if (typeof node !== 'object' || node === null) return [];
  const properties = Object.entries(objectOf(objectOf(node).properties));
  const own = properties.flatMap(([name, property]) =>
    isSecret(property, root) || (PASSWORD.test(name) && isFreeText(property, root)) ? name : [],
  );
  return [...own, ...Object.values(node).flatMap((inner) => namesWithin(inner, root))];
}

/** Whether the schema is marked, or one that stands for it or for values in it that have no name of their own. */
function isSecret(schema: JsonValue | undefined, root: JsonObject, followed = new Set<string>()): boolean {
  if (!isJsonObject(schema)) return false;
  const { writeOnly, format, $ref, items, prefixItems, anyOf, oneOf, allOf } = schema;
  if (writeOnly === true || format === 'password') return true;
  const inner = [items, prefixItems, anyOf, oneOf, allOf].flat();
  if (Object.keys(objectOf(schema.properties)).length === 0) inner.push(schema.additionalProperties);
  if (typeof $ref === 'string' && !followed.has($ref) && followed.size < MAX_REFERENCES) {
    followed.add($ref);
    inner.push(resolveRef(root, $ref));
  }
  return inner.some((one) => isSecret(one, root, followed));
}

/** Few schemas mark a password, since REST keeps no request. */
function isFreeText(given: JsonValue | undefined, root: JsonObject, depth = 0): boolean {
  const { type = 'string', writeOnly, enum: values, anyOf, items } = simplified(given, root).schema;
  if (writeOnly === false || values || depth > 2) return false;
  const inner = type === 'array' ? [items] : listOf(anyOf);
  return inner.length > 0 ? inner.some((one) => isFreeText(one, root, depth + 1)) : type === 'string';
}

/** Nothing shows where a secret stands in a message that is no answer to a question for one, or follows one for a bare secret. */
export function strayParts(
  parts: Part[],
  open: JsonObject | undefined,
  earlier: (JsonObject | undefined)[],
): Part[] {
  const names = earlier.flatMap(secretNamesOf);
  const isHidden = secretNamesOf(open).length > 0 || names.includes(WHOLE);
  return isHidden ? [{ text: HIDDEN }] : new Secrets(names, () => true).hideIn(parts);
}

/** Whether this stored value lacks a secret that it came with. */
export function lacksSecret(data: JsonValue | undefined): boolean {
  return (
    data === HIDDEN || (typeof data === 'object' && data !== null && Object.values(data).some(lacksSecret))
  );
}

/** The same for a value of this schema. Where that has no secret, a mask is the caller's own text. */
export function lacksSecretOf(schema: JsonObject | undefined, data: JsonValue | undefined): boolean {
  return secretNamesOf(schema).length > 0 && lacksSecret(data);
}

/** A stored value with its secrets put back from `given`, as far as that has them beside the same other values. */
export function withSecrets(stored: JsonValue, given: JsonValue | undefined): JsonValue {
  if (stored === HIDDEN) return given ?? HIDDEN;
  if (typeof stored !== 'object' || stored === null || typeof given !== 'object' || given === null)
    return stored;
  const others = given as JsonObject;
  // The items of a list may have come in another order.
  const differs = ([key, inner]: [string, JsonValue | undefined]): boolean =>
    key in others && !lacksSecret(inner) && !isDeepStrictEqual(inner, others[key]);
  return Object.entries(stored).some(differs)
    ? stored
    : mapped(stored, (inner, key) => withSecrets(inner, others[key]));
}

/** The secrets of one message. They are found by their fields' names. */
export class Secrets {
  private readonly values = new Set<unknown>();

  /** Of the names that no schema has marked, those that `isUnknown` are secrets' if they speak of a password. */
  constructor(
    private readonly names: string[],
    private readonly isUnknown?: (name: string) => boolean,
  ) {}

  /**
   * Gives the value itself if it has no secret. Another field with the same value stays, since what is hidden is asked for
   * again, and could then be changed.
   */
  hide<T extends JsonValue | undefined>(value: T): T {
    if ((this.names.length === 0 && !this.isUnknown) || value === undefined) return value;
    const isWhole = this.names.includes(WHOLE);
    this.find(value, isWhole);
    return this.values.size === 0 ? value : (this.masked(value, isWhole) as T);
  }

  /** A secret may stand in data, in JSON within words or a file, or in the words from which a router read it. */
  areIn(parts: Part[]): boolean {
    if (this.names.length === 0 && !this.isUnknown) return false;
    for (const part of parts) {
      if (part.data !== undefined) this.find(part.data, false);
      for (const [, quoted, bare, , text, number] of textOf(part)?.matchAll(MEMBER) ?? [])
        if (this.isSecret(quoted ?? bare ?? '') && (text || number))
          this.values.add((text || number) as string);
    }
    return this.values.size > 0;
  }

  /** Hides each secret wherever it stands. */
  hideIn(parts: Part[]): Part[] {
    if (!this.areIn(parts)) return parts;
    const longestFirst = [...this.values].map(String).sort((a, b) => b.length - a.length);
    let room = MAX_SEARCHED / longestFirst.length;
    return parts.map((part) => {
      if (part.data !== undefined) return { ...part, data: this.masked(part.data, true) };
      const sent = textOf(part);
      if (sent === undefined) return part;
      // JSON has many ways to escape one string.
      let text = sent.replace(STRING, (json, end) =>
        end && this.values.has(JSON.parse(json)) ? `"${HIDDEN}"` : json,
      );
      if (text.length > room) text = HIDDEN;
      else {
        room -= text.length;
        for (const value of longestFirst)
          text = text.replaceAll(JSON.stringify(value).slice(1, -1), HIDDEN).replaceAll(value, HIDDEN);
      }
      if (text === sent) return part;
      return part.text === undefined
        ? { ...part, raw: Buffer.from(text).toString('base64'), mediaType: essenceOf(part.mediaType) }
        : { ...part, text };
    });
  }

  private isSecret(name: string): boolean {
    return this.names.includes(name) || (PASSWORD.test(name) && Boolean(this.isUnknown?.(name)));
  }

  private find(value: JsonValue | undefined, isWithinSecret: boolean): void {
    if (typeof value === 'object' && value !== null)
      for (const [key, inner] of Object.entries(value))
        this.find(inner, isWithinSecret || this.isSecret(key));
    else if (isWithinSecret && value && value !== true) this.values.add(value);
  }

  private masked(value: JsonValue, isWithinSecret: boolean): JsonValue {
    if (typeof value !== 'object' || value === null)
      return isWithinSecret && this.values.has(value) ? HIDDEN : value;
    return mapped(value, (inner, key) =>
      this.masked(inner, isWithinSecret || this.isSecret(key) || COPY.test(key)),
    );
  }
}

/** A name with a string or a number, in JSON that need not be whole, or is written as Python or JavaScript has it. */
const MEMBER =
  /(?:"([^"\\]{1,100})"|[{,]\s{0,20}'?([\w-]{1,100})'?)\s{0,20}:\s{0,20}(?=(["'])((?:(?!\3)[^\\]|\\.){0,50000})|([\d.-]+))/g;
/** A string in JSON as far as it is valid, and its closing quote if it gets that far. */
const STRING = /"(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-fA-F]{4}){0,50000}("?)/gu;

/** By the first two bytes of a byte-order mark. */
const ENCODINGS: Partial<Record<string, string>> = { efbb: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };

/** A JSON file is decoded as it is for input. */
function textOf({ text, raw, mediaType }: Part): string | undefined {
  if (raw === undefined || !isJsonMediaType(mediaType)) return text;
  const bytes = Buffer.from(raw, 'base64');
  const charset = ENCODINGS[bytes.toString('hex', 0, 2)] ?? parseMediaType(mediaType)?.params.get('charset');
  try {
    return new TextDecoder(charset ?? 'utf-8').decode(bytes);
  } catch {
    return bytes.toString();
  }
}

export function mapped(
  value: JsonObject | JsonValue[],
  change: (inner: JsonValue, key: string) => JsonValue,
): JsonValue {
  if (Array.isArray(value)) return value.map((item, index) => change(item, String(index)));
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, change(inner as JsonValue, key)]),
  );
}

import { scanJson, tooDeep } from '../wire/depth.js';
import type { JsonValue } from '../wire/json.js';
import type { Limits } from '../wire/limits.js';
import type { Part } from '../wire/types.js';
import { essenceOf } from './media-type.js';
import { ownParts } from './own-words.js';

/** The data that a message carries: one value, none, or a reason why it cannot be used. */
export type FoundData = { value: JsonValue; problem?: undefined } | { problem: string } | undefined;

const FENCE = /```(?:[a-z][\w-]{0,19})?([^]*?)```/gi;
/** A failed parse is slow, so only so many fences of a text are looked at. Two are ambiguous already. */
const MAX_FENCES = 20;

/** Picks the data of a message: the part with `mediaType`, else the one data part, else JSON in its text. */
export function findData(parts: readonly Part[], limits: Limits, mediaType?: string): FoundData {
  const data = parts.filter((part) => part.data !== undefined);
  if (data.length === 0) {
    const values = parts.flatMap(({ text }) => (text ? jsonIn(text, limits) : []));
    return onlyOne(values, 'pieces of JSON in its text');
  }
  const typed =
    data.length > 1 && mediaType ? data.filter((part) => essenceOf(part.mediaType) === mediaType) : [];
  return onlyOne(
    (typed.length > 0 ? typed : data).map((part) => part.data ?? null),
    'data parts',
  );
}

export function valueOf(found: FoundData): JsonValue | undefined {
  return found && found.problem === undefined ? found.value : undefined;
}

export function ambiguous(count: number, what: string): { problem: string } {
  return { problem: `the message has ${count} ${what}, which is ambiguous: send one` };
}

/** Why text that looks like an attempt at JSON is not JSON. */
export function whyNotJson(parts: readonly Part[], limits: Limits): string | undefined {
  for (const { text = '' } of ownParts(parts)) {
    const attempt = [text, ...fenced(text)].find(opensJson);
    const parsed = attempt === undefined ? undefined : parseJson(attempt, limits);
    if (parsed instanceof SyntaxError) return `the text is not valid JSON: ${parsed.message}`;
  }
  return undefined;
}

/** JSON inside a text or a file is held to the limits of the request around it. */
export function parseJson(text: string, limits: Limits): JsonValue | SyntaxError {
  if (opensJson(text)) {
    const { deep, tooCostly } = scanJson(Buffer.from(text), limits);
    if (deep) return new SyntaxError(tooDeep(limits.depth).violations[0]?.description);
    if (tooCostly) return new SyntaxError(tooCostly.message);
  }
  try {
    return JSON.parse(text.trim()) as JsonValue;
  } catch (error) {
    // V8 quotes the text around the fault, which may be a secret, and a problem is stored.
    return new SyntaxError((error as Error).message.replace(/, (?:\.\.\.)?".*/s, ''));
  }
}

function onlyOne(values: JsonValue[], what: string): FoundData {
  if (values.length > 1) return ambiguous(values.length, what);
  return values[0] === undefined ? undefined : { value: values[0] };
}

function opensJson(text: string): boolean {
  return /^\s*[{[]/.test(text);
}

function jsonIn(text: string, limits: Limits): JsonValue[] {
  const bare = parseJson(text, limits);
  const parsed = bare instanceof SyntaxError ? fenced(text).map((body) => parseJson(body, limits)) : [bare];
  return parsed.filter((value): value is JsonValue => !(value instanceof SyntaxError));
}

function fenced(text: string): string[] {
  const bodies: string[] = [];
  for (const match of text.matchAll(FENCE)) {
    if (bodies.push(match[1] ?? '') === MAX_FENCES) break;
  }
  return bodies;
}

/** The one JSON object or list in a text with the words around it, or why what is there cannot be used. */
export type JsonInProse =
  { value: JsonValue; before: string; after: string; problem?: undefined } | { problem: string } | undefined;

/** A failed parse is slow, so a text with more pairs of brackets than this is taken for words alone. */
const MAX_BRACKETS = 100;
/** Tells broken JSON from brackets that are just punctuation, as in "[urgent]". */
const MEANT_AS_JSON = /^[[\s]{0,20}\{/;

/** Only outermost brackets count, so that a piece of broken JSON is never taken for the whole. */
export function jsonInProse(text: string, limits: Limits): JsonInProse {
  const pieces: NonNullable<JsonInProse>[] = [];
  const opener = /[{[]/g;
  for (let pairs = 0, match; (match = opener.exec(text)); pairs++) {
    if (pairs === MAX_BRACKETS) return undefined;
    const end = endOfBrackets(text, match.index);
    const piece = text.slice(match.index, end);
    const value = parseJson(piece, limits);
    if (!(value instanceof SyntaxError))
      pieces.push({ value, before: text.slice(0, match.index), after: text.slice(end) });
    else if (MEANT_AS_JSON.test(piece))
      pieces.push({ problem: `the JSON in the text is not valid: ${value.message}` });
    opener.lastIndex = end;
  }
  return pieces.length > 1 ? ambiguous(pieces.length, 'pieces of JSON in its text') : pieces[0];
}

/** Brackets that never close run to the end of the text. */
function endOfBrackets(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth += 1;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

import type { JsonValue } from '../wire/json.js';
import type { Part } from '../wire/types.js';
import { essenceOf } from './media-type.js';

/** The data that a message carries: one value, none, or a reason why it cannot be used. */
export type FoundData = { value: JsonValue; problem?: undefined } | { problem: string } | undefined;

const FENCE = /```[\w-]{0,20}([^]*?)```/g;

/** Picks the data of a message: the part with `mediaType`, else the one data part, else JSON in its text. */
export function findData(parts: readonly Part[], mediaType?: string): FoundData {
  const data = parts.filter((part) => part.data !== undefined);
  const typed = data.length > 1 ? data.filter((part) => mediaType && essenceOf(part.mediaType) === mediaType) : [];
  const candidates = typed.length > 0 ? typed : data;
  if (candidates.length > 0) return onlyOne(candidates.map((part) => part.data ?? null), 'data parts');
  return onlyOne(parts.flatMap((part) => (part.text ? jsonIn(part.text) : [])), 'pieces of JSON in its text');
}

export function onlyOne(values: JsonValue[], what: string): FoundData {
  if (values.length > 1) return { problem: `the message has ${values.length} ${what}, which is ambiguous: send one` };
  return values[0] === undefined ? undefined : { value: values[0] };
}

/** Why text that looks like an attempt at JSON is not JSON. */
export function whyNotJson(parts: readonly Part[]): string | undefined {
  for (const { text = '' } of parts) {
    const attempt = [text, ...fenced(text)].find((piece) => /^\s*[{[]/.test(piece));
    const parsed = attempt === undefined ? undefined : parseJson(attempt);
    if (parsed instanceof SyntaxError) return `the text is not valid JSON: ${parsed.message}`;
  }
  return undefined;
}

export function parseJson(text: string): JsonValue | SyntaxError {
  try {
    return JSON.parse(text.trim()) as JsonValue;
  } catch (error) {
    return new SyntaxError((error as Error).message);
  }
}

function jsonIn(text: string): JsonValue[] {
  const bare = parseJson(text);
  const parsed = bare instanceof SyntaxError ? fenced(text).map(parseJson) : [bare];
  return parsed.filter((value): value is JsonValue => !(value instanceof SyntaxError));
}

/** A failed parse is slow, so only the first few fences are looked at. Two are ambiguous already. */
function fenced(text: string): string[] {
  const bodies: string[] = [];
  for (const match of text.matchAll(FENCE)) {
    if (bodies.push(match[1] ?? '') === 20) break;
  }
  return bodies;
}

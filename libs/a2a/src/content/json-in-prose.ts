import type { JsonValue } from '../wire/json.js';
import type { Limits } from '../wire/limits.js';
import { ambiguous, parseJson } from './find-data.js';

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

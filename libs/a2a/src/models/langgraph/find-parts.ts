// oxlint-disable no-control-regex -- JSON forbids control characters in strings.
const SPACE = /[ \t\r\n]*/y;
const STRING_RUN = /[^"\\\x00-\x1f]*/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const SCALAR = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

const UNREAD = 0;
const NO_PART = -1;

/** An object or array whose end has not been reached. */
interface Open {
  start: number;
  closer: '}' | ']';
  key?: string;
  kind?: string;
  data?: true;
  file?: true;
}

/**
 * The JSON of each outermost `{"kind":"data","data":…}` or `{"kind":"file","file":…}` in a text, in order.
 *
 * Any `{` may start one, since prose has stray braces and quotes. Yet the time is linear: a read settles
 * every `{` that it passes outside a string, so two reads that overlap disagree about what is inside a
 * string, and no character can be in a third.
 */
export function findParts(text: string): string[] {
  const parts: string[] = [];
  const ends = new Int32Array(text.length);
  for (let at = text.indexOf('{'); at >= 0;) {
    if (ends[at] === UNREAD) readJson(text, at, ends);
    const end = ends[at] ?? NO_PART;
    if (end > at) parts.push(text.slice(at, end));
    at = text.indexOf('{', Math.max(end, at + 1));
  }
  return parts;
}

/** Reads for as long as the text is JSON, and notes at the start of each part where it ends. */
function readJson(text: string, start: number, ends: Int32Array): void {
  const stack: Open[] = [];
  let expected: 'value' | 'key' | ':' | ',' = 'value';
  let mayClose = false;
  let at = start;
  do {
    at = skip(SPACE, text, at);
    const char = text[at];
    const open = stack.at(-1);
    let next = at + 1;

    if (open && mayClose && char === open.closer) {
      stack.pop();
      if ((open.kind === 'data' || open.kind === 'file') && open[open.kind]) ends[open.start] = next;
      expected = ',';
    } else if (expected === ':' || expected === ',') {
      if (char !== expected) return;
      expected = expected === ',' && open?.closer === '}' ? 'key' : 'value';
    } else if (expected === 'value' && (char === '{' || char === '[')) {
      if (open?.key === 'kind') open.kind = undefined;
      ends[at] = NO_PART;
      stack.push({ start: at, closer: char === '{' ? '}' : ']' });
      expected = char === '{' ? 'key' : 'value';
    } else {
      next = char === '"' ? stringEnd(text, at) : expected === 'value' ? skip(SCALAR, text, at) : -1;
      if (next < 0 || !open) return;
      if (expected === 'key') {
        open.key = JSON.parse(text.slice(at, next)) as string;
        if (open.key === 'data' || open.key === 'file') open[open.key] = true;
      } else if (open.key === 'kind') {
        open.kind = String(JSON.parse(text.slice(at, next)));
      }
      expected = expected === 'key' ? ':' : ',';
    }
    mayClose = expected === ',' || char === '{' || char === '[';
    at = next;
  } while (stack.length > 0);
}

/** A loop, because one pattern for a whole string overflows the stack on a long one. */
function stringEnd(text: string, quote: number): number {
  for (let at = quote + 1; at >= 0; at = skip(ESCAPE, text, at)) {
    at = skip(STRING_RUN, text, at);
    if (text[at] === '"') return at + 1;
  }
  return -1;
}

function skip(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

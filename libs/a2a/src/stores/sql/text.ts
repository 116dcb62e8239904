import { createHash } from 'node:crypto';

/** Three of these fit in one Postgres index entry, at three bytes a character. */
const LONGEST_KEY = 200;

/**
 * Text as a column holds it: a JSON string without its quotes. Postgres refuses NUL and both drivers
 * replace a lone surrogate, while ordinary text stays as it is.
 */
export function escapeText(text: string): string {
  return /^[\w-]*$/.test(text) ? text : JSON.stringify(text).slice(1, -1);
}

/** The reverse of `escapeText`. */
export function unescapeText(stored: string): string {
  return stored.includes('\\') ? (JSON.parse(`"${stored}"`) as string) : stored;
}

/** Text of any length as two columns: a `key` short enough to index and, if that is a digest, the `long` text. */
export function toKeyed(text: string): { key: string; long: string | null } {
  const escaped = escapeText(text);
  if (escaped.length <= LONGEST_KEY) return { key: escaped, long: null };
  // No escaped text starts with `\#`, so a digest never equals a short text.
  return { key: `\\#${createHash('sha256').update(escaped).digest('base64url')}`, long: escaped };
}

/** The key by which such a text is found. */
export function keyOf(text: string | null): string | null {
  return text === null ? null : toKeyed(text).key;
}

/** The reverse of `toKeyed`. */
export function fromKeyed(key: string, long: string | null): string {
  return unescapeText(long ?? key);
}

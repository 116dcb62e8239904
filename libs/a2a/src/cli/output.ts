/** A fault in what the command was given. Its message is printed without a stack. */
export class CliError extends Error {
  override readonly name = 'CliError';
}

/** Why something failed. `fetch` keeps the useful part, such as ECONNREFUSED, in `cause`. */
export function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if (error instanceof AggregateError) return reasonOf(error.errors[0]);
  return error.cause ? reasonOf(error.cause) : error.message;
}

/** Escapes what could move a terminal's cursor, start a line or reorder text, since a card's words are a stranger's. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

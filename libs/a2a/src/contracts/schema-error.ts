/** A schema that cannot serve as a contract. The message says what to change. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';
}

/** Throws one error for all these mistakes, if there are any. */
export function refuseAll(mistakes: string[]): void {
  if (mistakes.length > 1) throw new SchemaError([`${mistakes.length} mistakes:`, ...mistakes].join('\n- '));
  if (mistakes[0] !== undefined) throw new SchemaError(mistakes[0]);
}

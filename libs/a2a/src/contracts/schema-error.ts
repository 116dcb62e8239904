/** A schema that cannot serve as a contract. The message says what to change. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';
}

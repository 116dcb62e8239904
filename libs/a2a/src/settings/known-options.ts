/** Every option of `T`: `true`, or the list of its values. */
export type KnownOptions<T> = Record<keyof T, true | readonly string[]>;

/** TypeScript lets a misspelt option through a factory or a spread, and a lost `guards` would leave an agent open. */
export function checkKnown<T extends object>(given: T, known: KnownOptions<T>, owner: string): void {
  // An instance of a class has fields of its own, such as its dependencies.
  const isLiteral = given.constructor?.name === 'Object';
  for (const [name, value] of Object.entries(given)) {
    const values = (known as Partial<KnownOptions<Record<string, unknown>>>)[name];
    if (!values && isLiteral) {
      throw new Error(
        `There is no option "${name}" of ${owner}. There are: ${Object.keys(known).join(', ')}.`,
      );
    }
    if (Array.isArray(values) && value !== undefined && !values.includes(value)) {
      throw new Error(`The option ${name} of ${owner} must be '${values.join("' or '")}'.`);
    }
  }
}

/** Every option of `T`: `true`, or the list of its values. */
export type KnownOptions<T> = Record<keyof T, true | readonly unknown[]>;

/** TypeScript lets a misspelt option through a factory or a spread, and a lost `guards` would leave an agent open. */
export function checkKnown<T extends object>(
  given: T | false | undefined,
  known: KnownOptions<T>,
  owner: string,
): void {
  if (!given) return;
  // An instance of a class has fields of its own, such as its dependencies.
  const isLiteral = (given.constructor?.name ?? 'Object') === 'Object';
  for (const name of Object.keys(given)) {
    const values = Object.hasOwn(known, name) ? known[name as keyof T] : undefined;
    if (!values && isLiteral) {
      const names = Object.keys(known).join(', ');
      throw new TypeError(`There is no option ${JSON.stringify(name)} of ${owner}. There are: ${names}.`);
    }
    const value = given[name as keyof T];
    if (Array.isArray(values) && value !== undefined && !values.includes(value))
      throw new TypeError(`The option ${name} of ${owner} must be '${values.join("' or '")}'.`);
  }
}

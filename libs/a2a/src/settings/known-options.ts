import { Logger } from '@nestjs/common';

/** Every option of `T`: `true`, or the list of its values. */
export type KnownOptions<T> = Record<keyof T, true | readonly string[]>;

/** TypeScript lets a misspelt option through a factory or a spread, and a lost `guards` would leave an agent open. */
export function checkKnown<T extends object>(given: T, known: KnownOptions<T>, owner: string): void {
  const [mistake] = mistakesIn(given, known, owner);
  if (mistake) throw new Error(mistake);
}

/** As `checkKnown`, for options whose misspelling does not stop an app. */
export function warnOfUnknown<T extends object>(
  given: T | false | undefined,
  known: KnownOptions<T>,
  owner: string,
  warn = (text: string): void => new Logger('A2A').warn(text),
): void {
  if (given) for (const mistake of mistakesIn(given, known, owner)) warn(mistake);
}

function mistakesIn<T extends object>(given: T, known: KnownOptions<T>, owner: string): string[] {
  // An instance of a class has fields of its own, such as its dependencies.
  const isLiteral = given.constructor?.name === 'Object';
  return Object.entries(given).flatMap(([name, value]) => {
    const values = Object.hasOwn(known, name) ? known[name as keyof T] : undefined;
    if (!values && isLiteral)
      return `There is no option ${JSON.stringify(name)} of ${owner}. There are: ${Object.keys(known).join(', ')}.`;
    if (Array.isArray(values) && value !== undefined && !values.includes(value))
      return `The option ${name} of ${owner} must be '${values.join("' or '")}'.`;
    return [];
  });
}

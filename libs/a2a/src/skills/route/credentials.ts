import { isJsonObject, type JsonValue } from '../../wire/json.js';
import { CREDENTIAL, type InputLayout } from './input-layout.js';

// A route may take its credentials as input, as a login does. A request with a task's stored input would then sign
// anyone in as that task's owner. So one that is to say who is calling has blanks in their place.

/** The input with a blank for each credential, and with `onlyPath` for every value that is not in the path. */
export function blanked(
  input: JsonValue | undefined,
  { fields }: InputLayout,
  onlyPath = false,
): JsonValue | undefined {
  const blank = (value: JsonValue | undefined, isBlank: boolean, isRoot = false): JsonValue => {
    if (Array.isArray(value)) return value.map((item) => blank(item, isBlank));
    if (isBlank && typeof value === 'string') return '********';
    if (isBlank && typeof value === 'number') return 0;
    if (!isJsonObject(value)) return value ?? null;
    const isKept = (name: string): boolean => !isBlank || (isRoot && fields.get(name)?.place === 'path');
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [
        name,
        blank(inner, !isKept(name) || CREDENTIAL.test(name)),
      ]),
    );
  };
  return input === undefined ? undefined : blank(input, onlyPath, true);
}

import { types } from 'node:util';
import { hiddenBy, isChangedAgain } from '../contracts/index.js';

/** Names a value that JSON would turn into `null` or `{}`, or refuse with no hint of where it is. */
function lostInJson(value: unknown, json: unknown): string | undefined {
  if (typeof json === 'bigint') return 'a BigInt';
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (types.isDate(value)) return Number.isNaN(value.getTime()) ? 'an invalid Date' : undefined;
  if (types.isPromise(value)) return 'a Promise';
  if (types.isRegExp(value)) return 'a RegExp';
  if (!types.isMap(value) && !types.isSet(value)) return undefined;
  return 'toJSON' in value ? undefined : `a ${value.constructor.name}`;
}

/**
 * A copy through JSON. A value that would be lost is a `TypeError`, and so is one that is hidden, since the copy has no class
 * to hide it. `isInput` says that a contract of this app will read it.
 */
export function exactCopy<T>(value: T, what: string, isInput = false): T {
  const text: string | undefined = JSON.stringify(value, function (this: Record<string, unknown>, key, json) {
    // As it was given, before any `toJSON`.
    const given = this[key];
    // In an object these are only left out, but in a list they would be `null`.
    const isHole = Array.isArray(this) && ['undefined', 'function', 'symbol'].includes(typeof given);
    const lost = isHole ? `an item that is ${typeof given}` : lostInJson(given, json);
    if (lost)
      throw new TypeError(
        `${what} has ${lost}${key && ` at ${JSON.stringify(key)}`}, which JSON cannot hold.`,
      );
    const cls = json === undefined ? undefined : hiddenBy(this, key);
    if (cls)
      throw new TypeError(
        `${what} has an instance of ${cls.name}, whose ${JSON.stringify(key)} must not be sent. Pass a plain object with the fields that may be.`,
      );
    if (isInput && json !== undefined && isChangedAgain(this, key, json))
      throw new TypeError(
        `${what} has an instance of ${this.constructor.name}, whose ${JSON.stringify(key)} would go through its @Transform a second time. ` +
          "Pass the request's own body, or a plain copy if the task's schema takes the converted value.",
      );
    return json as unknown;
  });
  return (text === undefined ? undefined : JSON.parse(text)) as T;
}

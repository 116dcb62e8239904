import { Report } from './report.js';

/** An object read and written by property name. */
export type Properties = Record<string, unknown>;

/** Deep enough for any real value, and shallow enough for the call stack. */
export const MAX_DEPTH = 500;
export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

/** The key that marks what `content()` gives: several parts, and no value. */
export const CONTENT = Symbol.for('nest-a2a:content');

/** Whether this is an object of no class, from any realm. */
export function isPlain(value: unknown): value is Properties {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** JSON has no NaN or Infinity, and a larger integer than these may have been rounded on its way here. */
export function checkNumber(value: number, report: Report): void {
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
  report.add(
    Number.isFinite(value)
      ? `is too large to be exact: the limit is ±${Number.MAX_SAFE_INTEGER}`
      : `must be a finite number, not ${value}`,
  );
}

/** Reports what no schema accepts, anywhere in a value from the wire. False if it is too deep to go on. */
export function checkJson(value: unknown, report: Report): boolean {
  if (typeof value === 'number') checkNumber(value, report);
  if (typeof value !== 'object' || value === null) return true;
  if (report.path.length >= MAX_DEPTH) {
    report.add(TOO_DEEP, []);
    return false;
  }
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const child = (value as Properties)[key];
    if (typeof child === 'string') continue;
    report.path.push(key);
    const shallowEnough = checkJson(child, report);
    report.path.pop();
    if (!shallowEnough) return false;
  }
  return true;
}

/** A copy for a handler to keep or change. It has no `__proto__` key, which a careless merge would follow. */
export function safeCopy<T>(value: T): T {
  if (Array.isArray(value)) return value.map(safeCopy) as T;
  if (!isPlain(value)) return value;
  const copy: Properties = {};
  for (const key of Object.keys(value)) if (key !== '__proto__') copy[key] = safeCopy(value[key]);
  return copy as T;
}

const DAY = /^\d{4}-\d\d-\d\d$/;
const DATE_TIME =
  /^(\d{4}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?)(?:Z|([+-]\d\d)(?::?(\d\d))?)$/i;

/** The start, in UTC, of a day written as `2030-01-31`. */
export function readDay(text: string): Date | undefined {
  if (!DAY.test(text)) return undefined;
  const date = new Date(text);
  // `Date` would take 30 February for a day in March.
  return date.getUTCDate() === Number(text.slice(8)) ? date : undefined;
}

/** An RFC 3339 date-time. Without an offset, the moment would depend on the server's time zone. */
export function readDateTime(text: string): Date | undefined {
  const [, day = '', time, hours = '+00', minutes = '00'] = DATE_TIME.exec(text) ?? [];
  if (!readDay(day)) return undefined;
  const date = new Date(`${day}T${time}${hours}:${minutes}`);
  return isWritableDate(date) ? date : undefined;
}

/** RFC 3339 has four digits for the year. */
export function isWritableDate(value: unknown): value is Date {
  return value instanceof Date && value.getUTCFullYear() >= 0 && value.getUTCFullYear() <= 9999;
}

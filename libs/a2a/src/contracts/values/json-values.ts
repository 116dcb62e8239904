import { Report } from './report.js';

/** An object read and written by property name. */
export type Properties = Record<string, unknown>;

/** Deep enough for any real value, and shallow enough for the call stack. */
export const MAX_DEPTH = 500;
export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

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
export function screen(value: unknown, report: Report): boolean {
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
    const shallowEnough = screen(child, report);
    report.path.pop();
    if (!shallowEnough) return false;
  }
  return true;
}

/** A copy for a handler to keep or change. It has no `__proto__` key, which a careless merge would follow. */
export function copyOpen<T>(value: T): T {
  if (Array.isArray(value)) return value.map(copyOpen) as T;
  if (!isPlain(value)) return value;
  const copy: Properties = {};
  for (const key of Object.keys(value)) if (key !== '__proto__') copy[key] = copyOpen(value[key]);
  return copy as T;
}

import type { Problem } from '../../wire/problem.js';
import type { Checked, Verdict } from '../contract.js';
import { pointerStep } from '../../wire/json.js';

const MAX_PROBLEMS = 50;
/** Many faults may share one place, as all under an overlong key do. */
const MAX_FAULTS = 1000;
const MAX_MESSAGE_LENGTH = 300;
const MAX_KEY_LENGTH = 200;

export type Path = (string | number)[];

export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, '')}…`;
}

/** A key too long to repeat ends the pointer at its parent. */
function pointerTo(path: Path): string {
  let pointer = '';
  for (const key of path.map(String)) {
    if (key.length > MAX_KEY_LENGTH) break;
    pointer += pointerStep(key);
  }
  return pointer;
}

/** Gathers the problems of one walk over a value: the first at each place, and a bounded number in all. */
export class Report {
  /** Where the walk is. */
  readonly path: Path = [];
  readonly problems: Problem[] = [];
  private faults = 0;
  private pending: Promise<void>[] | undefined;

  get full(): boolean {
    return this.problems.length >= MAX_PROBLEMS || this.faults >= MAX_FAULTS;
  }

  add(message: string, path: Path = this.path): void {
    if (this.full) return;
    this.faults++;
    const pointer = pointerTo(path);
    if (this.problems.some((problem) => problem.pointer === pointer)) return;
    this.problems.push({ pointer, message: clip(message, MAX_MESSAGE_LENGTH) });
  }

  /** Holds the verdict until `passed` settles. */
  addUnless(passed: PromiseLike<unknown>, message: () => string): void {
    const path = [...this.path];
    const settled = Promise.resolve(passed).then((ok) => (ok ? undefined : this.add(message(), path)));
    // If the walk throws before its verdict, nobody else would handle this rejection.
    settled.catch(() => undefined);
    (this.pending ??= []).push(settled);
  }

  verdict<T>(value: T): Verdict<T> {
    return this.pending ? Promise.all(this.pending).then(() => this.checked(value)) : this.checked(value);
  }

  checked<T>(value: T): Checked<T> {
    return this.problems.length === 0 ? { ok: true, value } : { ok: false, problems: this.problems };
  }
}

export function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === 'function';
}

/** Goes on at once where the value is already there. */
export function andThen<T, U>(value: T | Promise<T>, next: (value: T) => U | Promise<U>): U | Promise<U> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value as T);
}

export function mustBeAmong(values: unknown[]): string {
  const list = values.map((value) => JSON.stringify(value)).join(', ');
  return values.length === 1 ? `must be ${list}` : `must be one of ${list}`;
}

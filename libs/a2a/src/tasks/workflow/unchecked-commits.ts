import { isWithin } from '../format/index.js';
import type { Journal } from '../state/index.js';

/**
 * The commits whose error a handler has been given though they may be done. A `catch` that takes such an error for a
 * plain failure pays another way, or reports that nothing was paid. Reading `isUncertain` shows that it knows better.
 */
export class UncheckedCommits {
  /** What each is in words, by its operation's key. */
  private readonly commits = new Map<string, string>();

  /** Notes the operation that threw this error, until its `isUncertain` is read. */
  add(key: string, what: string, error: object): void {
    const check = (): boolean => {
      for (const other of this.commits.keys()) if (isWithin(other, key)) this.commits.delete(other);
      return true;
    };
    this.commits.set(key, what);
    // Not enumerable, or a logger would read it.
    Object.defineProperty(error, 'isUncertain', { get: check, configurable: true, enumerable: false });
  }

  /** Those inside the step `outer`, or else all, unless they have been tried again. Each failure has a name of its own. */
  within({ operations }: Journal, outer?: string): Map<string, string> {
    const found = new Map<string, string>();
    for (const [key, what] of this.commits) {
      const record = operations.get(key);
      if ((record?.outcome?.error ?? record?.outcome?.failed) && isWithin(key, outer ?? key))
        found.set(`${key} ${record.position}`, what);
    }
    return found;
  }
}

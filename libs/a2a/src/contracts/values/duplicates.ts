import { createHash } from 'node:crypto';

/** V8 hashes a much longer string by its length alone. */
const MAX_HASHED_LENGTH = 10_000;

/**
 * A key for a Map, equal where two primitives are. It is a short string because only those have a seeded hash:
 * a caller could choose numbers that all collide.
 */
function keyOf(value: string | number): string {
  if (typeof value === 'number') return `n${value}`;
  return value.length > MAX_HASHED_LENGTH
    ? `h${createHash('sha256').update(value, 'utf16le').digest('base64')}`
    : `s${value}`;
}

const identityOf = (value: unknown): unknown =>
  typeof value === 'string' || typeof value === 'number' ? keyOf(value) : value;

/** An array that is not changed once it has been searched, and whose `indexOf` reads each item only once. */
class IndexedList extends Array<unknown> {
  readonly #firstPlaces = new Map<unknown, number>();
  #indexed = 0;

  override indexOf(value: unknown, from?: number): number {
    if (from !== undefined || Number.isNaN(value)) return super.indexOf(value, from);
    const wanted = identityOf(value);
    const known = this.#firstPlaces.get(wanted);
    if (known !== undefined) return known;
    while (this.#indexed < this.length) {
      const at = this.#indexed++;
      const key = this[at] === value ? wanted : identityOf(this[at]);
      if (!this.#firstPlaces.has(key)) this.#firstPlaces.set(key, at);
      if (key === wanted) return at;
    }
    return -1;
  }
}

/**
 * `@ArrayUnique` calls `indexOf` for each item, and does not disclose the function by which it compares them.
 * So it still decides, but on a copy that answers at once, as do the lists that `map` makes of that copy.
 */
export function indexed(value: unknown): unknown {
  return Array.isArray(value) ? IndexedList.from(value) : value;
}

/** An object this small is its own name, which is cheaper than remembering it. */
const MAX_NAME_LENGTH = 40;

/** Finds equal JSON values. A larger object is read once, however many of the lists around it are searched. */
export class DuplicateFinder {
  private readonly ofObject = new Map<object, string>();
  private readonly ofContent = new Map<string, string>();

  hasDuplicates(items: unknown[]): boolean {
    return new Set(items.map((item) => keyOf(this.nameOf(item)))).size < items.length;
  }

  private nameOf(value: unknown): string {
    if (typeof value !== 'object' || value === null) return JSON.stringify(value);
    let name = this.ofObject.get(value);
    if (name === undefined) {
      const text = this.contentOf(value);
      if (text.length <= MAX_NAME_LENGTH) return text;
      const content = keyOf(text);
      name = this.ofContent.get(content) ?? `#${this.ofContent.size}`;
      this.ofContent.set(content, name);
      this.ofObject.set(value, name);
    }
    return name;
  }

  private contentOf(value: object): string {
    if (Array.isArray(value)) return `[${value.map((item) => this.nameOf(item)).join()}]`;
    const members = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}:${this.nameOf(each)}`);
    return `{${members.sort().join()}}`;
  }
}

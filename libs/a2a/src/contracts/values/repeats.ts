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

/** An array that is not changed once it has been searched, and whose `indexOf` takes constant time. */
class IndexedList extends Array<unknown> {
  #firstPlaces: Map<unknown, number> | undefined;

  override indexOf(value: unknown, from?: number): number {
    if (from !== undefined || Number.isNaN(value)) return super.indexOf(value, from);
    if (!this.#firstPlaces) {
      this.#firstPlaces = new Map();
      for (let at = this.length - 1; at >= 0; at--) this.#firstPlaces.set(identityOf(this[at]), at);
    }
    return this.#firstPlaces.get(identityOf(value)) ?? -1;
  }
}

/**
 * `@ArrayUnique` calls `indexOf` for each item, and does not disclose the function by which it compares them.
 * So it still decides, but on a copy that answers at once, as do the lists that `map` makes of that copy.
 */
export function indexed(value: unknown): unknown {
  return Array.isArray(value) ? IndexedList.from(value) : value;
}

/** Finds equal JSON values. Each object is read once, however many of the lists around it are searched. */
export class Repeats {
  private readonly ofObject = new Map<object, string>();
  private readonly ofContent = new Map<string, string>();

  areIn(items: unknown[]): boolean {
    return new Set(items.map((item) => keyOf(this.nameOf(item)))).size < items.length;
  }

  private nameOf(value: unknown): string {
    if (typeof value !== 'object' || value === null) return JSON.stringify(value);
    let name = this.ofObject.get(value);
    if (name === undefined) {
      const content = keyOf(this.contentOf(value));
      name = this.ofContent.get(content) ?? `#${this.ofContent.size}`;
      this.ofContent.set(content, name);
      this.ofObject.set(value, name);
    }
    return name;
  }

  private contentOf(value: object): string {
    if (Array.isArray(value)) return `[${value.map((item) => this.nameOf(item)).join()}`;
    const members = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}:${this.nameOf(each)}`);
    return `{${members.sort().join()}`;
  }
}

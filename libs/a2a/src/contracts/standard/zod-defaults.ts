import type { Generated } from '../contract.js';
import { canBeStored, firstValue, type Properties } from '../values/index.js';

/** Begins a place in the input. Other places are in the result, where a transform may have put something else. */
const INPUT = '';

/**
 * The defaults of one parse. They are kept as Zod fills each object in, before a transform sees it: afterwards nothing
 * tells them from what the caller sent, which may be a secret.
 */
export class Defaults {
  /** Those that `stored` lacks. A later branch of a union replaces those of one that failed. */
  readonly added: Generated = {};
  private readonly paths = new Map<unknown, string[]>();

  constructor(
    input: unknown,
    private readonly stored: Generated,
  ) {
    this.place(input, [INPUT]);
  }

  /** `made` is what an object's schema has made of `sent`. It is changed in place. */
  keep(sent: unknown, made: Properties): void {
    const path = this.paths.get(sent);
    if (!path) return;
    const values = Object.create(this.stored) as Generated;
    for (const [key, value] of Object.entries(made))
      if ((sent as Properties)[key] === undefined && canBeStored([value]))
        made[key] = firstValue(values, [...path, key], value);
    Object.assign(this.added, values);
  }

  /** What `z.preprocess` has made takes the place of what was sent. */
  follow(sent: unknown, made: unknown): void {
    const path = this.paths.get(sent);
    if (path) this.place(made, path);
  }

  private place(value: unknown, path: string[]): void {
    if (typeof value !== 'object' || value === null || this.paths.has(value)) return;
    this.paths.set(value, path);
    for (const [key, inner] of Object.entries(value)) this.place(inner, [...path, key]);
  }
}

import type { Generated } from '../contract.js';
import { canBeStored, firstValue, type Properties } from '../values/index.js';

/** Begins a place in the input. Other places are in the result, where a transform may have put something else. */
const INPUT = '';

type Done = (made: Properties) => void;

/**
 * The defaults of one parse. They are kept as Zod fills each object in, before a transform sees it: afterwards nothing
 * tells them from what the caller sent, which may be a secret.
 */
export class Defaults {
  /** Its own properties are those that `stored` lacks. */
  readonly values: Generated;
  private readonly visits = new Map<string, number>();
  private readonly paths = new Map<unknown, string[]>();

  constructor(input: unknown, stored: Generated) {
    this.values = Object.create(stored) as Generated;
    this.place(input, []);
  }

  /** An object's schema begins on `sent`. The function takes what it has made, and changes that in place. */
  keep(sent: unknown): Done | undefined {
    const path = this.paths.get(sent);
    if (!path) return undefined;
    // Several schemas may read one place, as a union's branches do, and each has defaults of its own.
    const name = JSON.stringify(path);
    const visit = this.visits.get(name) ?? 0;
    this.visits.set(name, visit + 1);
    const place = [visit === 0 ? INPUT : `#${visit}`, ...path];
    return (made) => {
      for (const [key, value] of Object.entries(made))
        if ((sent as Properties)[key] === undefined && canBeStored([value]))
          made[key] = firstValue(this.values, [...place, key], value);
    };
  }

  /** What the first schema of a pipe makes takes the place of what was sent. */
  follow(sent: unknown): Done | undefined {
    const path = this.paths.get(sent);
    return path && ((made) => this.place(made, path));
  }

  private place(value: unknown, path: string[]): void {
    if (typeof value !== 'object' || value === null || this.paths.has(value)) return;
    this.paths.set(value, path);
    for (const [key, inner] of Object.entries(value)) this.place(inner, [...path, key]);
  }
}

import type { JsonObject, JsonValue } from '../wire/json.js';
import type { Problem } from '../wire/problem.js';

export type Direction = 'input' | 'output';

export type Checked<T> = { ok: true; value: T } | { ok: false; problems: Problem[] };

/** A promise only where a check is asynchronous, so that the usual case costs no tick. */
export type Verdict<T> = Checked<T> | Promise<Checked<T>>;

/**
 * What class-transformer made a plain value from. It applies the decorators of the class that it finds, which
 * may be an entity's or none, so only this tells which of a DTO's transforms are still to run.
 */
export interface Origin {
  /** Whether it applied the decorators of any class here. */
  readonly hasClass: boolean;
  hasTransformed(property: string): boolean;
  /** The property as it was, where the transform that it has been through is not that of this class. */
  beforeOtherTransform(property: string, cls: object): { value: unknown } | undefined;
  property(name: string): Origin;
  item(key: string | number): Origin;
}

/** The values that defaults such as `randomUUID()` gave to one piece of input, by their place in it. */
export type Generated = Record<string, JsonValue>;

export type Transformed = boolean | 'instances';

/** A schema made ready for use: what is published, and the checks in both directions. */
export interface Contract<T = unknown> {
  /** What `parse` accepts, as self-contained JSON Schema 2020-12. */
  readonly inputSchema: JsonObject;
  /** What `serialize` gives, as self-contained JSON Schema 2020-12. */
  readonly outputSchema: JsonObject;
  /** Whether it has a default that differs each time, so that parsing the same JSON again needs `generated`. */
  readonly generates?: boolean;
  /** Whether a field takes `null` only if its author has said so. A DTO's `@IsOptional()` implies it. */
  readonly declaresNull?: boolean;
  /**
   * From the wire to a handler: checked, stripped and transformed. `json` is not changed. Defaults are taken from
   * `generated` where it has them, and added to it where it does not.
   */
  parse(json: JsonValue, generated?: Generated): Verdict<T>;
  /**
   * From a handler to the wire: checked, stripped, and pure JSON that shares nothing with `value`.
   * `transformed` says that `ClassSerializerInterceptor` has been over it, and `origin` what it was before.
   * `'instances'` says that `plainToInstance` may have made its instances, and that a route would send them as they are.
   */
  serialize(value: unknown, transformed?: Transformed, origin?: Origin): Verdict<JsonValue>;
}

/** A schema that cannot serve as a contract. The message says what to change. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';
}

/** Throws one error for all these mistakes, if there are any. */
export function refuseAll(mistakes: string[]): void {
  if (mistakes.length > 1) throw new SchemaError([`${mistakes.length} mistakes:`, ...mistakes].join('\n- '));
  if (mistakes[0] !== undefined) throw new SchemaError(mistakes[0]);
}

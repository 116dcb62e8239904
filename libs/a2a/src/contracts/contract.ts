import type { JsonObject, JsonValue } from '../wire/json.js';
import type { Problem } from '../wire/problem.js';

export type Checked<T> = { ok: true; value: T } | { ok: false; problems: Problem[] };

/** A promise only where a check is asynchronous, so that the usual case costs no tick. */
export type Verdict<T> = Checked<T> | Promise<Checked<T>>;

/** A schema made ready for use: what is published, and the checks in both directions. */
export interface Contract<T = unknown> {
  /** What `parse` accepts, as self-contained JSON Schema 2020-12. */
  readonly inputSchema: JsonObject;
  /** What `serialize` gives, as self-contained JSON Schema 2020-12. */
  readonly outputSchema: JsonObject;
  /** From the wire to a handler: checked, stripped and transformed. `json` is not changed. */
  parse(json: JsonValue): Verdict<T>;
  /**
   * From a handler to the wire: checked, stripped, and pure JSON that shares nothing with `value`.
   * `transformed` says that `ClassSerializerInterceptor` has applied the class's transforms and names already.
   */
  serialize(value: unknown, transformed?: boolean): Verdict<JsonValue>;
}

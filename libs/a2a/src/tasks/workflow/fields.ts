import { stringify } from 'safe-stable-stringify';
import { fieldPathsOf, keepGenerated } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import { secretNamesOf } from '../secrets/index.js';
import { generatedFor } from '../state/index.js';
import type { Run } from './run.js';

// A deploy that renames an optional field, declares one that was dropped, or changes a default, breaks no schema. But the handler would get another
// value than the one that was approved: a partial refund could become a full one. So what a value relies on is stored with it.

const UNSET = ' = undefined';

/** By schema, its defaults at any depth, as `name = value`, with their names. */
const bySchema = new WeakMap<JsonObject, Map<string, string>>();

/** The paths of the value's fields that the schema declares. */
export function namedFields(schema: JsonObject, json: JsonValue | undefined): string[] {
  return fieldPathsOf(schema, json ?? null).named;
}

/** Those, the defaults that it gets, and the fields that it lacks and that have none. */
export function declaredFields(schema: JsonObject | undefined, json: JsonValue | undefined): string[] {
  if (!schema || json === undefined) return [];
  const { named, defaults, unset } = fieldPathsOf(schema, json);
  return [...named, ...defaults, ...unset.map((path) => path + UNSET)];
}

/** The first of the value's fields, at any depth, that has one of these names. */
export function fieldAmong(names: string[], json: JsonValue | undefined): string | undefined {
  let found: string | undefined;
  eachField(json, (name) => names.includes(name) && (found ??= name));
  return found;
}

/** Whether the schema publishes a default. */
export function hasDefaults(schema: JsonObject | undefined): boolean {
  return schema !== undefined && defaultsIn(schema).size > 0;
}

/**
 * The `value` that was made of `json`, with the defaults that it got on its first run. One that was constant at start-up
 * may still change within a process, as a setting does. `key` tells this value from the task's others.
 */
export function keepDefaults(
  run: Run,
  key: string,
  schema: JsonObject | undefined,
  json: unknown,
  value: unknown,
): unknown {
  if (!schema || !hasDefaults(schema)) return value;
  const defaults = defaultsIn(schema);
  const names = new Set(defaults.values());
  const { values, record } = generatedFor(run, ['defaults', key, ...defaults.keys()]);
  // A transform may have put a secret into an object that began as a default.
  const isSafe = (own: unknown): boolean => typeof own !== 'object' || secretNamesOf(schema).length === 0;
  const kept = keepGenerated(value, json, values, (name, own) => names.has(name) && isSafe(own));
  record();
  return kept;
}

/** The value as it would be if nobody had spelled a default out. */
export function withoutDefaults(schema: JsonObject, json: JsonValue): JsonValue {
  const defaults = defaultsIn(schema);
  const kept = (name: string, value: unknown): unknown =>
    defaults.has(defaultInWords(name, value)) ? undefined : value;
  return JSON.parse(JSON.stringify(json, kept)) as JsonValue;
}

function defaultInWords(name: string, value: unknown): string {
  return `${name} = ${stringify(value)}`;
}

/** Leaves the task stuck unless the schema declares the same `fields` of `what`, which is `json`, as when that was taken. */
export function keepFields(
  run: Run,
  what: string,
  schema: JsonObject | undefined,
  json: JsonValue | undefined,
  fields: string[] | undefined,
): void {
  if (!schema || !fields) return;
  const { named, defaults } = fieldPathsOf(schema, json ?? null);
  const now = new Set([...named, ...defaults]);
  const stick = (changed: string[], how: string, without = ''): void =>
    run.stickUnlessWaived(
      changed,
      (names) =>
        `${what} has \`${names.join('`, `')}\`, which its schema ${how}. Take the change back, and the task goes on by ` +
        `itself${without}; A2aTasks.resume() lets it go on with the schema as it now is.`,
    );
  const hasDefault = (path: string): boolean => defaults.some((one) => one.startsWith(`${path} = `));
  const gone = fields.filter((field) =>
    field.endsWith(UNSET) ? hasDefault(field.slice(0, -UNSET.length)) : !now.has(field),
  );
  stick(
    gone,
    gone.some((field) => field.includes(' = '))
      ? 'no longer has, as a field or as its default'
      : 'no longer has',
  );
  if (!run.fold.hasOperations) return;
  const known = new Set(fields);
  stick(
    named.filter((field) => !known.has(field)),
    'left out before, and now takes',
    ', as if that had not been sent',
  );
}

function defaultsIn(schema: JsonObject): Map<string, string> {
  const known = bySchema.get(schema);
  if (known) return known;
  const defaults = new Map<string, string>();
  eachField(schema, (keyword, properties) => {
    if (keyword !== 'properties' || !isJsonObject(properties)) return;
    for (const [name, own] of Object.entries(properties))
      if (isJsonObject(own) && 'default' in own) defaults.set(defaultInWords(name, own.default), name);
  });
  bySchema.set(schema, defaults);
  return defaults;
}

function eachField(json: JsonValue | undefined, visit: (name: string, value?: JsonValue) => unknown): void {
  if (Array.isArray(json)) for (const item of json) eachField(item, visit);
  else if (isJsonObject(json)) {
    for (const name in json) {
      visit(name, json[name]);
      eachField(json[name], visit);
    }
  }
}

import { stringify } from 'safe-stable-stringify';
import { keepGenerated } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import { digest } from '../format/index.js';
import type { Run } from './run.js';

// A deploy that renames an optional field, declares one that was dropped, or changes a default, breaks no schema. But the handler would get another
// value than the one that was approved: a partial refund could become a full one. So what a value relies on is stored with it.

/** The names that a schema declares at any depth, and its defaults, in their stored form `name = value`, with their names. */
interface Declared {
  names: Set<string>;
  defaults: Map<string, string>;
}

const bySchema = new WeakMap<JsonObject, Declared>();

/** The value's fields that the schema declares. */
export function namedFields(schema: JsonObject, json: JsonValue | undefined): string[] {
  return fieldsAmong(declaredIn(schema).names, json);
}

/** The value's fields, at any depth, that have one of these names. */
export function fieldsAmong(names: Set<string>, json: JsonValue | undefined): string[] {
  const found = new Set<string>();
  eachField(json, (name) => names.has(name) && found.add(name));
  return [...found];
}

/** The declared fields, and the defaults that it may get. */
export function declaredFields(schema: JsonObject | undefined, json: JsonValue | undefined): string[] {
  if (!schema || json === undefined) return [];
  const found = namedFields(schema, json);
  for (const [text, name] of declaredIn(schema).defaults)
    if (!isJsonObject(json) || !(name in json)) found.push(text);
  return found;
}

/** Whether the schema publishes a default. */
export function hasDefaults(schema: JsonObject | undefined): boolean {
  return schema !== undefined && declaredIn(schema).defaults.size > 0;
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
  const { defaults } = declaredIn(schema);
  const names = new Set(defaults.values());
  const of = digest(['defaults', key, ...defaults.keys()]);
  const values = { ...run.fold.generated?.get(of) };
  const known = Object.keys(values).length;
  const kept = keepGenerated(value, json, values, (name) => names.has(name));
  if (Object.keys(values).length > known) run.add({ type: 'generated', of, values });
  return kept;
}

/** The value as it would be if nobody had spelled a default out. */
export function withoutDefaults(schema: JsonObject, json: JsonValue): JsonValue {
  const { defaults } = declaredIn(schema);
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
  const { names, defaults } = declaredIn(schema);
  const stick = (changed: string[], how: string, without = ''): void =>
    run.stickUnlessWaived(
      changed,
      (names) =>
        `${what} has \`${names.join('`, `')}\`, which its schema ${how}. Take the change back, and the task goes on by ` +
        `itself${without}; A2aTasks.resume() lets it go on with the schema as it now is.`,
    );
  const gone = fields.filter((field) => !names.has(field) && !defaults.has(field));
  stick(
    gone,
    gone.some((field) => field.includes(' = '))
      ? 'no longer has, as a field or as its default'
      : 'no longer has',
  );
  if (!run.fold.hasOperations) return;
  const known = new Set(fields);
  stick(
    namedFields(schema, json).filter((field) => !known.has(field)),
    'left out before, and now takes',
    ', as if that had not been sent',
  );
}

function declaredIn(schema: JsonObject): Declared {
  const known = bySchema.get(schema);
  if (known) return known;
  const declared: Declared = { names: new Set(), defaults: new Map() };
  eachField(schema, (keyword, properties) => {
    if (keyword !== 'properties' || !isJsonObject(properties)) return;
    for (const [name, own] of Object.entries(properties)) {
      declared.names.add(name);
      if (isJsonObject(own) && 'default' in own)
        declared.defaults.set(defaultInWords(name, own.default), name);
    }
  });
  bySchema.set(schema, declared);
  return declared;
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

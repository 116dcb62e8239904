import { invalidParam } from '../errors.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../json.js';

const MAX_ID_LENGTH = 512;
const MAX_INT32 = 2 ** 31 - 1;
const snakeNames = new Map<string, string>();

function snakeCase(name: string): string {
  let snake = snakeNames.get(name);
  if (snake === undefined) {
    snake = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    snakeNames.set(name, snake);
  }
  return snake;
}

/**
 * One object of a request, read as ProtoJSON allows: `null` is an absent field, a name may be in
 * snake_case, and a number may be quoted. Each refusal names the field.
 */
export class Fields {
  readonly json: JsonObject;

  /** `path` is `''` for the request itself. */
  constructor(
    value: unknown,
    readonly path: string,
  ) {
    if (!isJsonObject(value)) throw invalidParam(path || 'params', 'must be an object');
    this.json = value;
  }

  at(name: string): string {
    return this.path ? `${this.path}.${name}` : name;
  }

  get(name: string): NonNullable<JsonValue> | undefined {
    return this.json[name] ?? this.json[snakeCase(name)] ?? undefined;
  }

  missing(name: string): never {
    throw invalidParam(this.at(name), 'is required');
  }

  /** An empty string is protobuf's way to leave a field out. */
  string(name: string): string | undefined {
    const value = this.get(name);
    if (value === undefined || value === '') return undefined;
    if (typeof value !== 'string') throw invalidParam(this.at(name), 'must be a string');
    return value;
  }

  id(name: string): string | undefined {
    const value = this.string(name);
    return value === undefined ? undefined : checkId(value, this.at(name));
  }

  boolean(name: string): boolean | undefined {
    const value = this.get(name);
    if (value === undefined || value === '') return undefined;
    if (value === true || value === 'true') return true;
    if (value === false || value === 'false') return false;
    throw invalidParam(this.at(name), 'must be true or false');
  }

  integer(name: string, min = 0, max = MAX_INT32): number | undefined {
    const given = this.get(name);
    if (given === undefined || given === '') return undefined;
    const value = typeof given === 'string' && /^-?\d+$/.test(given) ? Number(given) : given;
    if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
    throw invalidParam(this.at(name), `must be a whole number from ${min} to ${max}`);
  }

  /** A free-form object, such as metadata. */
  struct(name: string): JsonObject | undefined {
    const value = this.get(name);
    if (value === undefined || isJsonObject(value)) return value;
    throw invalidParam(this.at(name), 'must be an object');
  }

  object(name: string): Fields | undefined {
    const value = this.get(name);
    return value === undefined ? undefined : new Fields(value, this.at(name));
  }

  /** An empty list is protobuf's way to leave one out. */
  list(name: string): JsonValue[] | undefined {
    const value = this.get(name);
    if (value === undefined) return undefined;
    if (!Array.isArray(value)) throw invalidParam(this.at(name), 'must be a list');
    return value.length > 0 ? value : undefined;
  }

  strings(name: string): string[] | undefined {
    return this.list(name)?.map((item, index) => {
      if (typeof item !== 'string') throw invalidParam(`${this.at(name)}[${index}]`, 'must be a string');
      return item;
    });
  }

  ids(name: string): string[] | undefined {
    return this.strings(name)?.map((item, index) => checkId(item, `${this.at(name)}[${index}]`));
  }
}

/** Ids become keys in a database, which can index only so much and cannot hold every character. */
function checkId(id: string, field: string): string {
  if (id.length > MAX_ID_LENGTH) throw invalidParam(field, `must be at most ${MAX_ID_LENGTH} characters`);
  if (/[\p{Cc}\p{Cs}]/u.test(id)) throw invalidParam(field, 'must hold only printable characters');
  return id;
}

/** The same fields, less those that are `undefined`. */
export function defined<T extends object>(fields: T): T {
  const result: Partial<T> = {};
  for (const key in fields) {
    if (fields[key] !== undefined) result[key] = fields[key];
  }
  return result as T;
}

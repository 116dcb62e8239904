import { EventEmitter } from 'node:events';
import { types } from 'node:util';
import * as nest from '@nestjs/common';
import { parse, stringify } from 'devalue';
import { FileError } from '../../content/read-file.js';
import { jsonCopy, type JsonValue } from '../../wire/json.js';
import { hiddenBy, isPlain, isTransformed, transformingClass } from '../../contracts/index.js';
import * as own from '../exceptions.js';
import type { StoredError, StoredValue } from '../format/index.js';

type Class = nest.Abstract<unknown>;
type Fields = Record<string, unknown>;

/** In the stored form of an instance, the key of its lineage, of the names that its class excludes, and of those that it transforms. */
const CLASS = ' class';
/** An error's request holds credentials, and says nothing of what went wrong. */
const REQUEST_FIELD = /^_?req|config|headers|socket/i;
const LARGEST_ERROR = 64 * 1024;

const builtIn = new Map<string, Class>();

/** Has errors of this class, which is the library's own, keep it on later runs. */
export function addBuiltInClass(cls: Class): void {
  builtIn.set(`#${cls.name}`, cls);
}

const STANDARD = [
  Error,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  EvalError,
  URIError,
  AggregateError,
];
for (const cls of [...STANDARD, DOMException, FileError, ...Object.values(nest), ...Object.values(own)])
  if (typeof cls === 'function' && (cls === Error || cls.prototype instanceof Error))
    addBuiltInClass(cls as Class);

/** Stores what a step returns or throws, so that later runs get the same. */
export class Codec {
  private readonly classes: Map<string, Class>;
  private readonly names: Map<unknown, string>;

  /** `classes` are the app's own, by the names under which they are stored. */
  constructor(classes: Record<string, Class> = {}) {
    this.classes = new Map(Object.entries(classes));
    this.names = new Map(Array.from(this.classes, ([name, cls]) => [cls, name]));
  }

  /** Throws for a value that is more than data, such as a stream or a connection. */
  encode(value: unknown): StoredValue {
    if (value === undefined) return {};
    return isJson(value, 0) ? { value: jsonCopy(value) } : { encoded: this.stringify(value, false) };
  }

  decode({ value, encoded }: StoredValue): unknown {
    if (encoded === undefined) return jsonCopy(value);
    // An instance may hold itself, so it gets its class only when all is read.
    const instances = new Set<Fields>();
    const decoded: unknown = parse(encoded, {
      Nothing: () => undefined,
      Buffer: ([text]: [string]) => Buffer.from(text, 'base64'),
      Json: ([json]: [unknown]) => json,
      Instance: (fields: Fields) => (instances.add(fields), fields),
    });
    for (const fields of instances) {
      const [lineage, hidden, masked = []] = fields[CLASS] as [string[], string[], string[]?];
      delete fields[CLASS];
      // A `@Transform` may be a mask. Without its class, the field is not sent at all.
      const cls = lineage.includes('#Error')
        ? this.classOf(lineage)
        : (this.classes.get(lineage[0] ?? '') ?? (masked[0] && transformingClass(lineage[0])));
      if (cls) Object.setPrototypeOf(fields, cls.prototype as object);
      else
        for (const key of [...hidden, ...masked]) Object.defineProperty(fields, key, { enumerable: false });
    }
    return decoded;
  }

  /** It never throws: a failure has to be recorded, whatever it holds. */
  encodeError(error: object): Omit<StoredError, 'name' | 'message'> {
    const lineage = this.lineageOf(error);
    const fields = fieldsOf(error, true);
    try {
      const encoded = this.stringify(fields, true);
      if (encoded.length <= LARGEST_ERROR) return { lineage, encoded };
    } catch {
      // Its simple fields will do.
    }
    return { lineage, value: jsonCopy(simpleFieldsOf(fields)) };
  }

  decodeError({ message, lineage = ['#Error'], ...stored }: StoredError): object {
    const fields = this.decode(stored) as Fields;
    const cls = this.classOf(lineage);
    const copy = lineage.includes('#Error') || lineage.includes('#HttpException') ? new Error(message) : {};
    if (cls) Object.setPrototypeOf(copy, cls.prototype as object);
    for (const [key, value] of Object.entries(fields)) {
      const enumerable = !(copy instanceof Error && /^(name|message|cause)$/.test(key));
      Object.defineProperty(copy, key, { value, enumerable, writable: true, configurable: true });
    }
    return copy;
  }

  private classOf(lineage: string[]): Class | undefined {
    return lineage.map((name) => this.classes.get(name) ?? builtIn.get(name)).find(Boolean);
  }

  private lineageOf(value: object): string[] {
    const prototype = Object.getPrototypeOf(value) as { constructor?: Class } | null;
    if (!prototype || !Object.getPrototypeOf(prototype)) return [];
    const { constructor: cls } = prototype;
    const name = cls?.name ?? '';
    // A test runner gives its sandbox other copies of JavaScript's own classes.
    const isBuiltIn = builtIn.get(`#${name}`) === cls || STANDARD.some((one) => one.name === name);
    return [this.names.get(cls) ?? (isBuiltIn ? `#${name}` : name), ...this.lineageOf(prototype)];
  }

  /** Of an error, whatever is no data is left out. */
  private stringify(root: unknown, isError: boolean): string {
    return stringify(root, {
      Nothing: (value: unknown) => {
        const resource = typeof value === 'object' && value !== null && isResource(value);
        if (resource && !isError)
          throw new TypeError(`it holds a ${value.constructor?.name}, which is more than data`);
        return (resource || typeof value === 'function' || typeof value === 'symbol') && [];
      },
      Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')],
      Json: (value: unknown) =>
        isInstance(value) &&
        typeof value.toJSON === 'function' &&
        !(value instanceof Error || this.names.has(value.constructor)) &&
        !Object.keys(value).some((key) => hiddenBy(value, key)) && [value.toJSON()],
      Instance: (value: unknown) => {
        const isOdd =
          isPlain(value) && (isError || hasHidden(value) || Object.getOwnPropertySymbols(value).length > 0);
        if ((!isInstance(value) && !isOdd) || CLASS in value) return false;
        const fields = fieldsOf(value, isError || value instanceof Error);
        // What an earlier step has hidden stays so.
        for (const key of isPlain(value) ? Object.getOwnPropertyNames(value) : [])
          if (!Object.prototype.propertyIsEnumerable.call(value, key)) fields[key] = value[key];
        const hidden = Object.keys(fields).filter(
          (key) => hiddenBy(value, key) ?? !Object.keys(value).includes(key),
        );
        const masked = isPlain(value) ? [] : Object.keys(fields).filter((key) => isTransformed(value, key));
        return { ...fields, [CLASS]: [this.lineageOf(value), hidden, ...(masked[0] ? [masked] : [])] };
      },
    });
  }
}

/** An error's fields that are texts, numbers or booleans. */
export function simpleFieldsOf(error: object): Record<string, JsonValue> {
  const isSimple = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);
  return Object.fromEntries(Object.entries(error).filter(([, value]) => isSimple(value)));
}

function fieldsOf(value: object, isError: boolean): Fields {
  const source = value as Fields;
  const inherited = isError
    ? ['name', 'message', 'code', 'cause', 'errors'].filter((key) => key in source)
    : [];
  const isKept = (key: string): boolean =>
    typeof source[key] !== 'function' &&
    !(isError && typeof source[key] === 'object' && REQUEST_FIELD.test(key));
  return Object.fromEntries(
    [...inherited, ...Object.keys(source)].filter(isKept).map((key) => [key, source[key]]),
  );
}

/** An object that is no more than its fields and its class. */
function isInstance(value: unknown): value is Fields {
  return (
    typeof value === 'object' &&
    value !== null &&
    !isPlain(value) &&
    !Array.isArray(value) &&
    !isBuiltInData(value)
  );
}

/** What `devalue` stores by itself. */
function isBuiltInData(value: object): boolean {
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  return (
    /^(Date|Map|Set|RegExp|URL|URLSearchParams|ArrayBuffer|DataView|\w+Array|Temporal\..*)$/.test(tag) ||
    types.isBoxedPrimitive(value)
  );
}

function isResource(value: object): boolean {
  const kinds = [
    EventEmitter,
    EventTarget,
    ReadableStream,
    WritableStream,
    Response,
    Request,
    Headers,
    Blob,
    WeakMap,
    WeakSet,
  ];
  return (
    types.isPromise(value) || types.isGeneratorObject(value) || kinds.some((kind) => value instanceof kind)
  );
}

function isJson(value: unknown, depth: number): value is JsonValue {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null)
    return typeof value === 'string' || typeof value === 'boolean' || value === null;
  // A value that holds itself ends up here too.
  if (depth > 100) return false;
  if (Array.isArray(value)) return value.findIndex((item) => !isJson(item, depth + 1)) < 0;
  return isPlain(value) && !hasHidden(value) && Object.values(value).every((item) => isJson(item, depth + 1));
}

function hasHidden(value: object): boolean {
  return Object.getOwnPropertyNames(value).length > Object.keys(value).length;
}

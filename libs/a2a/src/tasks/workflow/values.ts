import { EventEmitter } from 'node:events';
import { types } from 'node:util';
import * as nest from '@nestjs/common';
import { parse, stringify } from 'devalue';
import { content, isContent, type ContentFields } from '../../content/content.js';
import { FileError } from '../../content/read-file.js';
import { jsonCopy, type JsonValue } from '../../wire/json.js';
import { hiddenBy, isPlain, isTransformed, marksOf, transformingClass } from '../../contracts/index.js';
import * as own from '../exceptions.js';
import type { StoredError, StoredValue } from '../format/index.js';

type Class = nest.Abstract<unknown>;
type Fields = Record<string, unknown>;

/** Its lineage, the fields that its class excludes or transforms, its getters, whether it is to get its class back, and that one's marks. */
type ClassNotes = [
  lineage: string[],
  hidden: string[],
  masked?: string[],
  getters?: string[],
  keepsClass?: boolean,
  marks?: string,
];

/** The key of an instance's `ClassNotes`, in its stored form. */
const CLASS = ' class';
/** An error's request holds credentials, and says nothing of what went wrong. What is `required` or `requested` does. */
const REQUEST_FIELD = /^_?req(?!uire|ueste)|config|headers|socket/i;
const LARGEST_ERROR = 64 * 1024;

const builtIn = new Map<string, Class>();
/** The lists that have come back with their fields but not their class. Another step may pass one on. */
const restoredLists = new WeakSet<unknown[]>();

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
  /** By class, and by prototype, since that of decimal.js and its kin does not lead to its class. */
  private readonly names = new Map<unknown, string>();

  /** `classes` are the app's own, by the names under which they are stored. */
  constructor(classes: Record<string, Class> = {}) {
    this.classes = new Map(Object.entries(classes));
    for (const [name, cls] of this.classes) this.names.set(cls, name).set(cls.prototype, name);
  }

  /** Throws for a value that is more than data, such as a stream or a connection. */
  encode(value: unknown): StoredValue {
    if (value === undefined) return {};
    return isJson(value, 0) ? { value: jsonCopy(value) } : { encoded: this.stringify(value, false) };
  }

  /** `onGone` hears of each class that the value had, and that this code no longer knows by its name. */
  decode({ value, encoded }: StoredValue, onGone?: (name: string) => void): unknown {
    if (encoded === undefined) return jsonCopy(value);
    // An instance may hold itself, so it gets its class only when all is read.
    const instances = new Set<Fields>();
    const decoded: unknown = parse(encoded, {
      Content: ([fields]: [ContentFields]) => content(fields),
      Nothing: () => undefined,
      Buffer: ([text]: [string]) => Buffer.from(text, 'base64'),
      List: ([items, fields]: [unknown[], Fields]) => withHidden(items, fields),
      Json: ([json]: [unknown]) => json,
      Instance: (fields: Fields) => (instances.add(fields), fields),
    });
    const classes = new Map<string, Class | undefined>();
    for (const fields of instances) this.restore(fields, classes, onGone);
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

  /** Gives an instance its class. What that class does not hide or mask, as the stored one did, is not sent at all. */
  private restore(
    fields: Fields,
    found: Map<string, Class | undefined>,
    onGone?: (name: string) => void,
  ): void {
    const [lineage, hidden, masked = [], getters = [], keepsClass, marks] = fields[CLASS] as ClassNotes;
    const [name = ''] = lineage;
    delete fields[CLASS];
    const id = `${name} ${marks}`;
    if (keepsClass && !this.classes.has(name) && !found.has(id))
      found.set(id, transformingClass(name, marks));
    const cls = lineage.includes('#Error')
      ? this.classOf(lineage)
      : (this.classes.get(name) ?? (keepsClass ? found.get(id) : undefined));
    if (cls) Object.setPrototypeOf(fields, cls.prototype as object);
    else if (keepsClass) onGone?.(name);
    if (cls && !Object.hasOwn(cls.prototype as object, 'constructor'))
      Object.defineProperty(fields, 'constructor', { value: cls, writable: true, configurable: true });
    const unprotected = [
      ...hidden.filter((key) => !hiddenBy(fields, key)),
      ...masked.filter((key) => !isTransformed(fields, key)),
    ];
    for (const key of unprotected) Object.defineProperty(fields, key, { enumerable: false });
    // `undefined` would pass for false.
    for (const key of cls ? [] : getters)
      Object.defineProperty(fields, key, { get: () => lostGetter(name, key), configurable: true });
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
    return [this.names.get(prototype) ?? (isBuiltIn ? `#${name}` : name), ...this.lineageOf(prototype)];
  }

  /** Of an error, whatever is no data is left out. */
  private stringify(root: unknown, isError: boolean): string {
    const kept = new Map<unknown, [keepsClass: boolean, marks?: string]>();
    const keeping = ({ constructor: cls }: { constructor?: { name: string } }): [boolean, string?] => {
      if (cls && !kept.has(cls)) {
        const marks = marksOf(cls);
        kept.set(
          cls,
          this.names.has(cls) || transformingClass(cls.name, marks) === cls ? [true, marks] : [false],
        );
      }
      return kept.get(cls) ?? [false];
    };
    const reducers = {
      Content: (value: unknown) => isContent(value) && [Object.fromEntries(Object.entries(value))],
      Nothing: (value: unknown) => {
        const resource = typeof value === 'object' && value !== null && isResource(value);
        if (resource && !isError)
          throw new TypeError(`it holds a ${value.constructor?.name}, which is more than data`);
        return (resource || typeof value === 'function' || typeof value === 'symbol') && [];
      },
      Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')],
      List: (value: unknown) => isListClass(value) && [Array.from(value), simpleFieldsBeside(value)],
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
        const getters =
          isError || value instanceof Error ? [] : gettersOf(value).filter((key) => !(key in fields));
        // What an earlier step has hidden stays so.
        for (const key of isPlain(value) ? Object.getOwnPropertyNames(value) : [])
          if (!Object.prototype.propertyIsEnumerable.call(value, key) && !getters.includes(key))
            fields[key] = value[key];
        const hidden = Object.keys(fields).filter(
          (key) => hiddenBy(value, key) ?? !Object.keys(value).includes(key),
        );
        const masked = isPlain(value) ? [] : Object.keys(fields).filter((key) => isTransformed(value, key));
        const notes: ClassNotes = [
          this.lineageOf(value),
          hidden,
          masked,
          getters,
          ...(isPlain(value) ? ([false] as const) : keeping(value)),
        ];
        return { ...fields, [CLASS]: notes };
      },
    };
    return stringify(root, reducers, { operations: { viewInfo } });
  }
}

/** Stands in for a value that the run lacks. It can be awaited, and any other look at it calls `onLook`. */
export function unreadable(onLook: () => never): unknown {
  const get = (_: object, property: unknown): undefined => (property === 'then' ? undefined : onLook());
  return new Proxy({}, { get, has: get as never, ownKeys: onLook });
}

/** An error's fields that are texts, numbers or booleans. */
export function simpleFieldsOf(error: object): Record<string, JsonValue> {
  const isSimple = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);
  return Object.fromEntries(Object.entries(error).filter(([, value]) => isSimple(value)));
}

/** Only a view's own bytes. Its buffer may be Node's pool, which holds those of other requests too. */
function viewInfo({ buffer, byteOffset, byteLength }: ArrayBufferView) {
  const own = buffer.slice(byteOffset, byteOffset + byteLength);
  return { buffer: own, byteOffset: 0, byteLength, bufferByteLength: byteLength };
}

function gettersOf(value: object | null): string[] {
  const next = value && (Object.getPrototypeOf(value) as object | null);
  if (!next) return [];
  const members = Object.entries(Object.getOwnPropertyDescriptors(value));
  return [...members.flatMap(([key, member]) => (member.get ? key : [])), ...gettersOf(next)];
}

function lostGetter(className: string, key: string): never {
  throw new own.UsageError(
    `A step's result is a plain object, without the getter ${className && `${className}.`}${key}. List the class in the module's \`classes\`.`,
  );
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

/** Such a list may have fields beside its items, as the rows of postgres.js have their `count`. */
function isListClass(value: unknown): value is unknown[] {
  if (!Array.isArray(value)) return false;
  return restoredLists.has(value) || Array.isArray(Object.getPrototypeOf(Object.getPrototypeOf(value) ?? {}));
}

function simpleFieldsBeside(list: unknown[]): Fields {
  const names = Object.getOwnPropertyNames(list).filter((name) => !/^(\d+|length)$/.test(name));
  return simpleFieldsOf(Object.fromEntries(names.map((name) => [name, Reflect.get(list, name)])));
}

function withHidden(list: unknown[], fields: Fields): unknown[] {
  for (const [name, value] of Object.entries(fields))
    Object.defineProperty(list, name, { value, writable: true, configurable: true });
  restoredLists.add(list);
  return list;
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
  if (Array.isArray(value))
    return !isListClass(value) && value.findIndex((item) => !isJson(item, depth + 1)) < 0;
  return isPlain(value) && !hasHidden(value) && Object.values(value).every((item) => isJson(item, depth + 1));
}

function hasHidden(value: object): boolean {
  return Object.getOwnPropertyNames(value).length > Object.keys(value).length;
}

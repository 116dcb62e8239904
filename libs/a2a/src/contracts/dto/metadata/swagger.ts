import { configure } from 'safe-stable-stringify';
import type { JsonObject, JsonValue } from '../../../wire/json.js';
import { enumValues, orNull, primitives, typeOfValues } from '../../json-schema/index.js';
import { isPlain, type Properties } from '../../values/index.js';
import { isClass, lineage, type Class } from './classes.js';
import { exposedProperties } from './transformer.js';
import { isDtoClass } from './validator.js';

// `@nestjs/swagger` is never imported. These are the keys under which it keeps what its decorators say.
const PROPERTY_NAMES = 'swagger/apiModelPropertiesArray';
const PROPERTY = 'swagger/apiModelProperties';
const HIDDEN = 'swagger/apiModelPropertyHidden';
const SCHEMA = 'swagger/apiSchema';
const PLUGIN = '_OPENAPI_METADATA_FACTORY';

/** What `@ApiProperty` and Swagger's CLI plugin say of a property. */
export interface Documented extends SwaggerType {
  required: boolean;
  nullable: boolean;
  readOnly: boolean;
  writeOnly: boolean;
  /** Only the plugin names it, as it does every property. */
  isInferred: boolean;
}

/** By property, with inherited properties first. */
export function documentedOf(cls: Class): Map<string, Documented> {
  const all = new Map<string, Properties>();
  for (const ancestor of lineage(cls) as Class[]) {
    const prototype = ancestor.prototype as object;
    const inferred = pluginMetadataOf(ancestor);
    const decorated = ((Reflect.getOwnMetadata(PROPERTY_NAMES, prototype) ?? []) as string[]).map((key) =>
      key.slice(1),
    );
    for (const property of new Set([...all.keys(), ...Object.keys(inferred), ...decorated])) {
      const stated = Reflect.getOwnMetadata(PROPERTY, prototype, property) as Properties | undefined;
      // A decorator has merged what it inherits already, and its type may be just what TypeScript kept.
      const options = { ...(stated ? {} : all.get(property)), ...inferred[property], ...stated };
      if (options.type === Array || options.type === Object)
        options.type = inferred[property]?.type ?? options.type;
      if (stated || inferred[property]) all.set(property, options);
    }
    for (const property of all.keys())
      if (Reflect.getOwnMetadata(HIDDEN, prototype, property)) all.delete(property);
  }
  return new Map(
    [...all].map(([property, options]) => [
      property,
      documented(options, !Reflect.hasMetadata(PROPERTY, cls.prototype as object, property)),
    ]),
  );
}

function pluginMetadataOf(cls: Class): Record<string, Properties | undefined> {
  if (!Object.hasOwn(cls, PLUGIN)) return {};
  try {
    return (cls as unknown as Record<typeof PLUGIN, () => Record<string, Properties>>)[PLUGIN]();
  } catch {
    // It may load other modules, which an app that makes no OpenAPI document has never needed to work.
    return {};
  }
}

function documented(options: Properties, isInferred: boolean): Documented {
  const isOptional = (options.selfRequired ?? options.required) === false;
  const hasDefault = options.default !== undefined;
  return {
    ...readSwaggerType(options, () => ({})),
    required: !isOptional && !hasDefault,
    // As with `@IsOptional`, and as an ORM gives an empty column.
    nullable: options.nullable === true || (isOptional && !hasDefault),
    readOnly: options.readOnly === true,
    writeOnly: options.writeOnly === true,
    isInferred,
  };
}

/** What `@ApiSchema` says of a class. */
export function apiSchemaOf(cls: object): { name?: string; notes: JsonObject } {
  const options = (Reflect.getOwnMetadata(SCHEMA, cls) as Properties[] | undefined)?.at(-1) ?? {};
  return { name: options.name as string | undefined, notes: swaggerNotes(options) };
}

/** Whether any decorator names a property of this class, so that it can serve as a contract. */
export function isDescribedClass(value: unknown): value is Class {
  if (isDtoClass(value)) return true;
  // What a class from `createZodDto` tells Swagger is only a sketch of its schema.
  if (!isClass(value) || 'isZodDto' in value) return false;
  return documentedOf(value).size > 0 || exposedProperties(value, 'output').length > 0;
}

/** Swagger's options for a value, which mix OpenAPI 3.0 with classes and enums, as JSON Schema in parts. */
export interface SwaggerType {
  /** Its description, examples, `deprecated` and `writeOnly`. */
  notes: JsonObject;
  /** How many lists are around the value, and what the outermost must be. */
  depth: number;
  list: JsonObject;
  /** What the value inside those lists must be, and its class if one is named. */
  leaf: JsonObject;
  cls: Class | undefined;
}

/** Gives the schema of a class, or of a `$ref`. */
export type Refer = (target: Class | string) => JsonObject;

const OF_CLASS = new Map<unknown, JsonObject>([
  [String, { type: 'string' }],
  [Number, { type: 'number' }],
  [Boolean, { type: 'boolean' }],
  [BigInt, { type: 'integer' }],
  [Date, { type: 'string', format: 'date-time' }],
  // This is also what TypeScript keeps of a union, so it says nothing.
  [Object, {}],
]);

const TYPES: unknown[] = ['string', 'number', 'integer', 'boolean', 'object', 'null'];
const LIST_LIMITS = ['minItems', 'maxItems', 'uniqueItems'];
const LIMITS = [
  'minimum',
  'maximum',
  'multipleOf',
  'minLength',
  'maxLength',
  'minProperties',
  'maxProperties',
];

/** OpenAPI has others, such as `int32` and `password`, which a strict reader of JSON Schema refuses. */
const FORMATS: unknown[] =
  'date-time date time duration email hostname ipv4 ipv6 uri uri-reference uuid'.split(' ');

const stringify = configure({ deterministic: false });
const asJson = (value: unknown): JsonValue => JSON.parse(stringify(value) ?? 'null') as JsonValue;

const picked = (options: Properties, keywords: string[]): JsonObject =>
  Object.fromEntries(
    keywords.flatMap((key) => (options[key] === undefined ? [] : [[key, asJson(options[key])]])),
  );

export function swaggerSchema(options: unknown, refer: Refer): JsonObject {
  if (!isPlain(options)) return {};
  const type = readSwaggerType(options, refer);
  const schema = inLists(type, type.leaf);
  return { ...(options.nullable ? orNull(schema) : schema), ...type.notes };
}

export function inLists({ depth, list }: Pick<SwaggerType, 'depth' | 'list'>, leaf: JsonObject): JsonObject {
  return depth === 0
    ? leaf
    : { type: 'array', items: inLists({ depth: depth - 1, list: {} }, leaf), ...list };
}

export function readSwaggerType(options: Properties, refer: Refer): SwaggerType {
  const { items, isArray, ...rest } = options;
  const type = resolved(options.type);
  const notes = swaggerNotes(options);
  const hasForms = Boolean(options.oneOf ?? options.anyOf ?? options.allOf);
  const isBareList =
    (type === Array && (isArray || !hasForms)) || type === 'array' || (!type && items !== undefined);
  if (isBareList || isArray || Array.isArray(type)) {
    // Swagger applies to a list's items whatever keywords cannot be meant for the list.
    const itemType: unknown = Array.isArray(type) ? type[0] : isBareList ? undefined : type;
    const isNested = isArray && Array.isArray(options.type);
    const own = { ...rest, type: isNested ? type : itemType, ...(isPlain(items) ? items : {}) };
    const item = readSwaggerType(own, refer);
    const leaf = isPlain(items) && items.nullable && item.depth === 0 ? orNull(item.leaf) : item.leaf;
    return { notes, depth: item.depth + 1, list: picked(options, LIST_LIMITS), leaf, cls: item.cls };
  }
  const cls = isClass(type) && type !== Array ? type : undefined;
  const named =
    OF_CLASS.get(type) ?? (cls ? refer(cls) : TYPES.includes(type) ? { type: type as string } : {});
  const leaf = { ...named, ...(isPlain(type) ? ofLiteral(type, refer) : {}), ...keywordsOf(options, refer) };
  return { notes, depth: 0, list: {}, leaf, cls };
}

function swaggerNotes({
  description,
  deprecated,
  example,
  examples,
  writeOnly,
  format,
}: Properties): JsonObject {
  const listed = isPlain(examples)
    ? Object.values(examples).map((each) => (isPlain(each) && 'value' in each ? each.value : each))
    : [examples ?? []].flat();
  const all = [...(example === undefined ? [] : [example]), ...listed];
  return {
    ...(typeof description === 'string' && description ? { description } : {}),
    ...(all.length > 0 ? { examples: asJson(all) } : {}),
    ...(deprecated ? { deprecated: true } : {}),
    // This marks input as a secret, which is then never stored or shown.
    ...(writeOnly === true || format === 'password' ? { writeOnly: true } : {}),
  };
}

/** A type or an enum may be given as an arrow function, for one that is not loaded yet. */
function resolved(given: unknown): unknown {
  try {
    return typeof given === 'function' && !isClass(given) ? (given as () => unknown)() : given;
  } catch {
    return undefined;
  }
}

/** The plugin writes a type literal as an object of options. An object of plain values is an enum. */
function ofLiteral(literal: Properties, refer: Refer): JsonObject {
  return Object.values(literal).every(isPlain)
    ? { type: 'object', ...membersOf({ properties: literal }, refer) }
    : ofEnum(literal);
}

function ofEnum(given: unknown): JsonObject {
  const values = Array.isArray(given) ? primitives(given) : isPlain(given) ? enumValues(given) : [];
  return values.length > 0 ? { type: typeOfValues(values), enum: values } : {};
}

function keywordsOf(options: Properties, refer: Refer): JsonObject {
  const schema = {
    ...picked(options, LIMITS),
    ...ofEnum(resolved(options.enum)),
    ...membersOf(options, refer),
  };
  const { format, pattern, $ref, allOf, oneOf, anyOf = oneOf } = options;
  for (const [exclusive, inclusive] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    const limit = options[exclusive] === true ? options[inclusive] : options[exclusive];
    if (typeof limit === 'number') schema[exclusive] = limit;
    if (options[exclusive] === true) delete schema[inclusive];
  }
  if (FORMATS.includes(format)) schema.format = format as string;
  if (typeof pattern === 'string') schema.pattern = pattern;
  // People write `oneOf` for forms that overlap, and a `$ref` that leads nowhere matches anything.
  if (Array.isArray(anyOf)) schema.anyOf = anyOf.map((each) => swaggerSchema(each, refer));
  if (Array.isArray(allOf)) schema.allOf = allOf.map((each) => swaggerSchema(each, refer));
  return typeof $ref === 'string' ? { ...refer($ref), ...schema } : schema;
}

function membersOf({ properties, required, additionalProperties }: Properties, refer: Refer): JsonObject {
  const schema: JsonObject = {};
  if (isPlain(additionalProperties)) schema.additionalProperties = swaggerSchema(additionalProperties, refer);
  if (!isPlain(properties)) return schema;
  const members = Object.entries(properties).map(([key, each]) => [key, isPlain(each) ? each : {}] as const);
  const needed = members.filter(
    ([key, each]) =>
      (each.selfRequired ?? each.required) === true || (Array.isArray(required) && required.includes(key)),
  );
  schema.properties = Object.fromEntries(members.map(([key, each]) => [key, swaggerSchema(each, refer)]));
  if (needed.length > 0) schema.required = needed.map(([key]) => key);
  return schema;
}

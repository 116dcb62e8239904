import type { JsonObject } from '../wire/json.js';
import { contractFor } from './contract-for.js';
import { SchemaError, type Contract, type Direction } from './contract.js';
import {
  apiSchemaOf,
  dtoContract,
  isClass,
  isDescribedClass,
  isDtoClass,
  isOwnClass,
  planOnRoute,
  plansIn,
  publish,
  readSwaggerType,
  swaggerSchema,
  type Class,
  type RouteValidation,
} from './dto/index.js';
import { embedSchema, primitives } from './json-schema/index.js';
import { fromJsonSchema, isStandardSchema, type Schema, type StandardSchema } from './schema.js';
import { generatingFields, isZodDto } from './standard/index.js';
import { isPlain, type Properties } from './values/index.js';

/** A result is held to the validators that belong to no group, since groups are written for requests. */
const FOR_RESULTS: RouteValidation = { strictGroups: true };

/** What a route takes for a parameter of this type. A route that works must start, so what cannot be told is open. */
export function routeSchemaOf(type: unknown, validation: RouteValidation = {}): JsonObject {
  if (isClass(type) && isOwnClass(type)) return schemaOfClass(type, validation, 'input');
  if (isStandardSchema(type)) return schemaOfStandard(type, 'input');
  return swaggerSchemaOf({ type }, { validation });
}

const generating = new WeakMap<object, Set<string>>();

/** The names, at any depth, of those fields of a route's parameter of this type whose default may differ each time. */
export function generatedNamesOf(type: unknown): Set<string> {
  if (Object(type) !== type) return new Set();
  const names = generating.get(type as object) ?? new Set(namesIn(type));
  generating.set(type as object, names);
  return names;
}

function namesIn(type: unknown): string[] {
  if (isDescribedClass(type) && !isZodDto(type))
    return [...plansIn(planOnRoute(type, {}), 'input')].flatMap(({ generated }) =>
      generated.map(({ property }) => property),
    );
  const schema = isZodDto(type) || isStandardSchema(type) ? schemaOfStandard(type, 'input') : {};
  if (Object.keys(schema).length === 0) return [];
  return generatingFields(isZodDto(type) ? type.schema : (type as StandardSchema));
}

/** What an `@ApiParam`, `@ApiQuery` or `@ApiBody` says. `models` are the classes that a `$ref` may name. */
export function swaggerSchemaOf(
  metadata: object,
  { validation = {}, models = [] }: { validation?: RouteValidation; models?: unknown[] } = {},
): JsonObject {
  const options = optionsOf(metadata);
  const schema = documentOf(options, models, (cls) => schemaOfClass(cls, validation, 'input'));
  const [initial] = primitives([options.default]);
  return initial === undefined ? schema : { ...schema, default: initial };
}

/** The contract of the type in an `@ApiOkResponse` or its kin. Undefined if it names none. */
export function swaggerContractOf(response: object, models: unknown[] = []): Contract | undefined {
  const options = optionsOf(response);
  const { depth, cls, leaf } = readSwaggerType(options, () => ({}));
  if (depth <= 1 && isZodDto(cls)) return contractFor<unknown>(depth === 1 ? [cls] : cls);
  if (depth <= 1 && isDescribedClass(cls)) return dtoContract(planOnRoute(cls, FOR_RESULTS), depth === 1);
  if (depth === 0 && Object.keys(leaf).length === 0 && options.$ref === undefined) return undefined;
  const { description: _ofTheStatus, ...type } = options;
  return contractFor(
    fromJsonSchema(documentOf(type, models, (each) => schemaOfClass(each, FOR_RESULTS, 'output'))),
  );
}

/** The type is in the options themselves, in their `schema`, or in that of their JSON `content`. */
function optionsOf(metadata: object): Properties {
  const { required: _required, content, schema, ...options } = metadata as Properties;
  const json = isPlain(content) ? content['application/json'] : undefined;
  const inner = schema ?? (isPlain(json) ? json.schema : undefined);
  return isPlain(inner) ? { ...options, type: undefined, ...inner } : options;
}

function documentOf(
  options: Properties,
  models: unknown[],
  schemaOf: (cls: Class) => JsonObject,
): JsonObject {
  const $defs: JsonObject = {};
  const body = swaggerSchema(options, (target) => {
    const cls = typeof target === 'string' ? modelAt(target, models) : target;
    return cls ? embedSchema(schemaOf(cls), $defs) : {};
  });
  return Object.keys($defs).length > 0 ? { ...body, $defs } : body;
}

/** The class that `getSchemaPath` made this reference for. */
function modelAt($ref: string, models: unknown[]): Class | undefined {
  return models
    .filter(isClass)
    .find((cls) => $ref === `#/components/schemas/${apiSchemaOf(cls).name ?? cls.name}`);
}

function schemaOfClass(cls: Class, validation: RouteValidation, direction: Direction): JsonObject {
  if (isZodDto(cls) || (isStandardSchema(cls) && !isDtoClass(cls))) return schemaOfStandard(cls, direction);
  return isDescribedClass(cls) ? publish(planOnRoute(cls, validation), false, direction) : { type: 'object' };
}

function schemaOfStandard(schema: unknown, direction: Direction): JsonObject {
  try {
    return contractFor(schema as Schema)[`${direction}Schema`];
  } catch (error) {
    if (error instanceof SchemaError) return {};
    throw error;
  }
}

import type { JsonObject } from '../../../wire/json.js';
import type { Properties } from '../../values/index.js';
import { isClass, lineage, type Class } from './classes.js';
import { readSwaggerType, swaggerNotes, type SwaggerType } from './swagger-types.js';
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

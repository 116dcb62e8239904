import { Observable } from 'rxjs';
import { SchemaError, type Contract } from './contract.js';
import {
  dtoContract,
  isDescribedClass,
  isDtoClass,
  planFor,
  review,
  writeUnknown,
  type Class,
  type Plan,
  type SchemaUse,
} from './dto/index.js';
import { AnyJson, isStandardSchema, type Schema } from './schema.js';
import { isZodDto, standardContract, zodSchemaOf } from './standard/index.js';

const contracts = new WeakMap<object, Contract>();
const listContracts = new WeakMap<object, Contract>();
const planned = new WeakMap<object, Plan>();

/**
 * The contract of a schema, made once. Throws `SchemaError`, with the remedy, for one that cannot serve. With
 * `use`, it also throws for whatever in a class would be lost or misread there.
 */
export function contractFor<T>(schema: Schema<T>, use?: SchemaUse): Contract<T> {
  const given: unknown = schema;
  const isList = Array.isArray(given);
  if (isList && given.length !== 1)
    throw new SchemaError('A list is written with exactly one class, as [Lead].');
  const key = (isList ? given[0] : given) as object;
  const cache = isList ? listContracts : contracts;
  let contract = cache.get(key);
  if (!contract) cache.set(key, (contract = create(key, isList)));
  const plan = use && planned.get(key);
  if (plan) review(plan, use);
  return contract as Contract<T>;
}

function isPlanned(schema: unknown): schema is Class {
  return isStandardSchema(schema) ? isDtoClass(schema) : isDescribedClass(schema);
}

function create(schema: unknown, isList: boolean): Contract {
  if (isPlanned(schema)) {
    const plan = planFor(schema);
    planned.set(schema, plan);
    return dtoContract(plan, isList);
  }
  if (isZodDto(schema)) return standardContract(zodSchemaOf(schema, isList));
  if (!isStandardSchema(schema)) throw new SchemaError(whyNot(schema));
  if (isList)
    throw new SchemaError('[...] takes a DTO class. Use the schema’s own list, such as z.array(schema).');
  const contract = standardContract(schema);
  return schema === AnyJson ? { ...contract, serialize: writeUnknown } : contract;
}

const CHOICES =
  'a class with class-validator decorators, [Dto] for a list, a Standard Schema such as Zod’s, or AnyJson';

function whyNot(schema: unknown): string {
  if (schema === undefined) {
    return `The schema is undefined, as happens with a circular import or without emitDecoratorMetadata. Pass ${CHOICES}.`;
  }
  if (Array.isArray(schema))
    return 'A list of lists is no schema. Make the inner list a property of a DTO class.';
  if (typeof schema !== 'function') {
    return `This is no schema. Pass ${CHOICES}. For a JSON Schema document, use fromJsonSchema().`;
  }
  switch (schema as unknown) {
    case Object:
      return `The type is an interface, a union or a type-only import, of which TypeScript keeps only Object. Pass ${CHOICES}.`;
    case Array:
      return 'The type is an Array, and TypeScript does not keep the type of its items. Pass the schema as [Dto].';
    case Promise:
    case Observable:
      return `TypeScript does not keep the type inside ${schema === Promise ? 'Promise' : 'Observable'}<…>. Pass the schema itself: ${CHOICES}.`;
    case String:
    case Number:
    case Boolean:
    case BigInt:
    case Date:
    case Map:
    case Set:
    case Function:
      return `${schema.name} is no schema. Make the value a property of a DTO class, or pass a Standard Schema such as Zod’s.`;
    default:
      return (
        `${schema.name || 'This class'} has no class-validator decorators, so all its properties would be dropped. ` +
        'Give each property one, such as @IsString(), or @ApiProperty(), or pass AnyJson for an open payload.'
      );
  }
}

import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { pointerKeys, type JsonObject, type JsonValue } from '../wire/json.js';
import { addKeywords, isDtoClass } from './dto/index.js';
import { compileJsonSchema, DIALECT } from './json-schema/index.js';
import { Report } from './values/index.js';

/** A class whose properties carry class-validator decorators. */
export type DtoClass<T = unknown> = abstract new (...args: never[]) => T;

/** A Standard Schema that can also give its JSON Schema, as Zod 4's can. */
export type StandardSchema<Input = unknown, Output = Input> = StandardSchemaV1<Input, Output> &
  StandardJSONSchemaV1<Input, Output>;

// TypeScript can run a mapped type backwards, which is how `[Lead]` gives `Lead[]`. Without the
// intersection it would give the tuple `[Lead]`.
type ListOf<T> = { readonly [K in keyof T]: DtoClass<T[K]> } & readonly DtoClass[];

/** What describes data: a DTO class, `[Dto]` for a list of them, a Standard Schema, or `AnyJson`. */
export type Schema<T = unknown> = DtoClass<T> | StandardSchema<unknown, T> | ListOf<T>;

type DataOf<T> = {
  [K in keyof T as T[K] extends (...args: never[]) => void ? (0 extends 1 & T[K] ? K : never) : K]: T[K];
};

/** What the sender of a schema's data passes. For a DTO, a plain object does as well as an instance. */
export type InputOf<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<S>
  : S extends DtoClass<infer T>
    ? DataOf<T>
    : S extends readonly DtoClass<infer T>[]
      ? DataOf<T>[]
      : never;

/** What the receiver of a schema's data gets. */
export type OutputOf<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : S extends DtoClass<infer T>
    ? T
    : S extends readonly DtoClass<infer T>[]
      ? T[]
      : never;

/**
 * The schema of an open payload, such as a UI tree: any JSON value, kept whole. Write `@Emits('data', AnyJson)` or
 * `@DataPart(AnyJson)`.
 */
export const AnyJson: StandardSchema<JsonValue> = {
  '~standard': {
    version: 1,
    vendor: 'nest-a2a',
    validate: (value) => ({ value: value as JsonValue }),
    jsonSchema: { input: () => ({ $schema: DIALECT }), output: () => ({ $schema: DIALECT }) },
  },
};

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return (
    (typeof value === 'function' || (typeof value === 'object' && value !== null)) && '~standard' in value
  );
}

/** Tells what was meant as a schema from options or a pipe. Whether it is usable is for `contractFor` to say. */
export function isSchema(value: unknown): value is Schema {
  if (isStandardSchema(value) || Array.isArray(value)) return true;
  if (typeof value !== 'function') return false;
  const isPipe = typeof (value.prototype as { transform?: unknown } | undefined)?.transform === 'function';
  return !isPipe || isDtoClass(value);
}

/**
 * A schema from a JSON Schema 2020-12 document, such as one that another agent publishes. It only checks:
 * nothing is dropped, defaulted or converted, `format` is not enforced, and a `$ref` is never fetched.
 * Throws `SchemaError` if the document cannot be used.
 */
export function fromJsonSchema<T = JsonValue>(schema: JsonObject): StandardSchema<T> {
  const check = compileJsonSchema(schema, { formats: false });
  const text = JSON.stringify(schema);
  const document = (): JsonObject => JSON.parse(text) as JsonObject;
  return {
    '~standard': {
      version: 1,
      vendor: 'nest-a2a',
      jsonSchema: { input: document, output: document },
      validate(value): StandardSchemaV1.Result<T> {
        const report = new Report();
        check(value, report);
        if (report.problems.length === 0) return { value: value as T };
        return {
          issues: report.problems.map(({ pointer, message }) => ({ message, path: pointerKeys(pointer) })),
        };
      },
    },
  };
}

/**
 * Adds JSON Schema keywords, such as `description` or `examples`, to what is published for a class or a
 * property. One that constrains, such as `minimum`, is also enforced, on the value as it is on the wire.
 */
export function JsonSchema(keywords: JsonObject): ClassDecorator & PropertyDecorator {
  return (target: object, property?: string | symbol): void => {
    addKeywords(keywords, target, property);
  };
}

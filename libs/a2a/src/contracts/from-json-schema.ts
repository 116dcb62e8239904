import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject, JsonValue } from '../wire/json.js';
import { compileJsonSchema } from './json-schema/index.js';
import type { StandardSchema } from './schema.js';
import { Report } from './values/index.js';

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
          issues: report.problems.map(({ pointer, message }) => ({ message, path: pathOf(pointer) })),
        };
      },
    },
  };
}

function pathOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

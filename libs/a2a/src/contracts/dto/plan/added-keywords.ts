import type { JsonObject } from '../../../wire/json.js';
import { ANNOTATIONS, compileJsonSchema, objectOf } from '../../json-schema/index.js';
import { SchemaError } from '../../schema-error.js';
import type { AddedKeywords, Field } from './plan.js';

/** Throws `SchemaError` for keywords that cannot be enforced. `fields` are those of the class that has them. */
export function compileKeywords(keywords: JsonObject, where: string, fields: Field[] = []): AddedKeywords {
  if (Object.keys(keywords).every((keyword) => ANNOTATIONS.has(keyword)))
    return { keywords, check: undefined };
  if (JSON.stringify(keywords).includes('"$ref":"')) {
    throw new SchemaError(
      `${where}: @JsonSchema cannot hold a $ref. Write the schema out, or use a nested DTO.`,
    );
  }
  // `additionalProperties` means those beyond the class's own.
  const names = fields.flatMap(({ input, output }) =>
    [input, output].flatMap((onWire) => onWire?.name ?? []),
  );
  const properties = {
    ...Object.fromEntries(names.map((name) => [name, true])),
    ...objectOf(keywords.properties),
  };
  try {
    return { keywords, check: compileJsonSchema({ ...keywords, properties }, { formats: true }) };
  } catch (error) {
    throw new SchemaError(`${where}, in @JsonSchema: ${(error as Error).message}`, { cause: error });
  }
}

import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Contract, Direction, Generated, Verdict } from '../contract.js';
import { withoutHidden, writeUnknown } from '../dto/index.js';
import { DIALECT } from '../json-schema/index.js';
import { SchemaError } from '../schema-error.js';
import type { StandardSchema } from '../schema.js';
import {
  andThen,
  canBeStored,
  copyOpen,
  firstValue,
  isPlain,
  Report,
  screen,
  type Properties,
} from '../values/index.js';
import { asPromised } from './output-schema.js';
import { generates, reviveDates, zodOptions } from './zod.js';

/** In both directions a value goes in at the schema's input, and what comes out is passed on. */
export function standardContract(schema: StandardSchemaV1): Contract {
  const standard = schema['~standard'];
  const validate = (holder: { value: unknown }): Verdict<unknown> =>
    andThen(standard.validate(holder.value), (result) => {
      if (!result.issues) return { ok: true, value: result.value };
      if (standard.vendor === 'zod' && reviveDates(holder, result.issues, ['value'])) return validate(holder);
      return refusal(result.issues);
    });

  return {
    inputSchema: jsonSchemaOf(schema, 'input'),
    outputSchema: jsonSchemaOf(schema, 'output'),
    generates: generates(schema),
    parse(json, generated) {
      const report = new Report();
      screen(json, report);
      if (report.problems.length > 0) return report.checked(json);
      return andThen(validate({ value: copyOpen(json) }), (checked) =>
        checked.ok && generated
          ? { ok: true, value: keepGenerated(checked.value, json, generated, []) }
          : checked,
      );
    },
    serialize: (value) =>
      andThen(writeUnknown(value), (plain): Verdict<JsonValue> => {
        if (plain.ok) {
          return andThen(validate({ value: plain.value }), (checked) =>
            checked.ok ? writeUnknown(checked.value) : checked,
          );
        }
        // What has no JSON form may yet be dropped or converted by the schema.
        if (standard.vendor === 'nest-a2a') return plain;
        return andThen(standard.validate(withoutHidden(value)), (result) =>
          result.issues ? plain : writeUnknown(result.value),
        );
      }),
  };
}

/** Zod does not say where it used a default, so all that its output has and the JSON lacks counts as generated. */
function keepGenerated(value: unknown, json: unknown, generated: Generated, path: string[]): unknown {
  if (json === undefined) return canBeStored([value]) ? firstValue(generated, path, value) : value;
  if (typeof json !== 'object' || json === null || !(isPlain(value) || Array.isArray(value))) return value;
  const entries = Object.entries(value).map(([key, each]) => [
    key,
    keepGenerated(each, (json as Properties)[key], generated, [...path, key]),
  ]);
  return Object.assign(Array.isArray(value) ? [] : {}, Object.fromEntries(entries));
}

function refusal(issues: readonly StandardSchemaV1.Issue[]): Verdict<never> {
  const report = new Report();
  for (const { message, path = [] } of issues) {
    report.add(
      message,
      path.map((step) => String(typeof step === 'object' ? step.key : step)),
    );
  }
  if (issues.length === 0) report.add('is not valid');
  return { ok: false, problems: report.problems };
}

function jsonSchemaOf(schema: StandardSchemaV1, direction: Direction): JsonObject {
  const { vendor, jsonSchema } = (schema as StandardSchema)['~standard'];
  if (typeof jsonSchema?.[direction] !== 'function') {
    throw new SchemaError(
      `This ${vendor} schema cannot give its JSON Schema (it has no ~standard.jsonSchema), so it cannot be published. ` +
        'Use Zod 4.2 or later (not zod/mini), wrap it with its library’s Standard JSON Schema adapter, or use a DTO class.',
    );
  }
  try {
    const libraryOptions = vendor === 'zod' ? zodOptions(direction) : undefined;
    const text = JSON.stringify(jsonSchema[direction]({ target: 'draft-2020-12', libraryOptions }));
    const document = JSON.parse(text) as JsonObject;
    return {
      $schema: DIALECT,
      ...(direction === 'output' ? asPromised(document, vendor) : document),
    };
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error);
    throw new SchemaError(`This ${vendor} schema has no JSON Schema for its ${direction}: ${reason}`, {
      cause: error,
    });
  }
}

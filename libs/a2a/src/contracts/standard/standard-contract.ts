import { dereference, format as formats } from '@cfworker/json-schema';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isJsonObject, jsonCopy, type JsonObject, type JsonValue } from '../../wire/json.js';
import { SchemaError, type Contract, type Direction, type Generated, type Verdict } from '../contract.js';
import { withoutHidden, writeUnknown } from '../dto/index.js';
import { DIALECT, withSentence } from '../json-schema/index.js';
import type { StandardSchema } from '../schema.js';
import { andThen, safeCopy, keepGenerated, Report, checkJson } from '../values/index.js';
import { Defaults } from './zod-defaults.js';
import { generates, reviveDates, validatorOf, zodOptions } from './zod.js';

/** In both directions a value goes in at the schema's input, and what comes out is passed on. */
export function standardContract(schema: StandardSchemaV1): Contract {
  const standard = schema['~standard'];
  const inputSchema = jsonSchemaOf(schema, 'input');
  const check = validatorOf(schema);
  const validate = (holder: { value: unknown }, generated?: Generated): Verdict<unknown> => {
    const defaults = generated && new Defaults(holder.value, generated);
    return andThen(check(holder.value, defaults), (result) => {
      if (!result.issues) {
        if (generated) Object.assign(generated, defaults?.values);
        return { ok: true, value: result.value };
      }
      if (standard.vendor === 'zod' && reviveDates(holder, result.issues, ['value']))
        return validate(holder, generated);
      return refusal(result.issues);
    });
  };

  return {
    inputSchema,
    outputSchema: jsonSchemaOf(schema, 'output'),
    generates: generates(schema),
    declaresNull: true,
    parse(json, generated) {
      const report = new Report();
      checkJson(json, report);
      if (report.problems.length > 0) return report.checked(json);
      return andThen(validate({ value: safeCopy(json) }, generated), (checked) =>
        // Older tasks have their values by their places in the result.
        checked.ok && generated
          ? { ok: true, value: keepGenerated(checked.value, json, generated, () => false) }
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
        return andThen(check(withoutHidden(value)), (result) =>
          result.issues ? plain : writeUnknown(result.value),
        );
      }),
  };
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
    const document = jsonCopy(
      jsonSchema[direction]({ target: 'draft-2020-12', libraryOptions }),
    ) as JsonObject;
    return {
      $schema: DIALECT,
      ...(direction === 'output' ? reliableOutputSchema(document, vendor) : document),
    };
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error);
    throw new SchemaError(`This ${vendor} schema has no JSON Schema for its ${direction}: ${reason}`, {
      cause: error,
    });
  }
}

/** Zod's checks of these pass nothing that the format refuses. Those of `email` or `uri` do. */
const EXACT_IN_ZOD = ['date-time', 'date', 'uuid', 'ipv4', 'ipv6'];

/** Early versions of Zod 4 call these `date-time` too, where their options allow them. */
const NO_DATE_TIMES = ['2030-01-31T09:00:00', '2030-01-31T09:00Z'];

/** A schema's own account of its output, less what a caller that checks results could not rely on. */
function reliableOutputSchema(document: JsonObject, vendor: string): JsonObject {
  for (const node of new Set(Object.values<unknown>(dereference(document)))) {
    if (!isJsonObject(node)) continue;
    // Such a caller must not break when a field is added.
    if (node.additionalProperties === false && vendor !== 'nest-a2a') delete node.additionalProperties;
    const { format, description } = node;
    if (typeof format !== 'string' || !Object.hasOwn(formats, format) || (vendor === 'zod' && isExact(node)))
      continue;
    delete node.format;
    node.description = withSentence(description, `Format: ${format}.`);
  }
  return jsonCopy(document);
}

function isExact({ format, pattern }: JsonObject): boolean {
  const isLax =
    format === 'date-time' &&
    typeof pattern === 'string' &&
    NO_DATE_TIMES.some((text) => text.match(pattern));
  return EXACT_IN_ZOD.includes(format as string) && !isLax;
}

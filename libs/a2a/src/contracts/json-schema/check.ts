import { validate, type OutputUnit } from '@cfworker/json-schema';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { mustBeAmong, Report } from '../values/index.js';
import { keysOf } from './keywords.js';
import { prepare, targetOf, type Lookup } from './prepare.js';

/**
 * A check of JSON against a JSON Schema 2020-12. Without `formats`, `format` only describes, as the
 * specification has it: no two validators agree on what an email address is.
 */
export function compileJsonSchema(
  schema: JsonObject,
  { formats }: { formats: boolean },
): (json: unknown, report: Report) => void {
  const { root, lookup } = prepare(schema, formats);
  const errorsOf = (json: unknown, firstOnly: boolean): OutputUnit[] =>
    validate(json, root, '2020-12', lookup, firstOnly).errors;

  return (json, report) => {
    try {
      const first = errorsOf(json, true);
      if (first.length === 0) return;
      let errors = first;
      try {
        errors = errorsOf(json, false);
      } catch {
        // The validator overflows the stack on some hundred thousand errors. The first will do.
      }
      explain(errors, root, lookup, report);
    } catch {
      report.add('cannot be checked against its schema');
    }
  };
}

const TYPE_IN_WORDS: Record<string, string> = {
  string: 'a string',
  number: 'a number',
  integer: 'an integer',
  boolean: 'true or false',
  array: 'an array',
  object: 'an object',
};

const typesInWords = (types: JsonValue): string =>
  [types]
    .flat()
    .map((type) => TYPE_IN_WORDS[type as string] ?? (type as string))
    .join(' or ');

const MESSAGES: Record<string, (limit: never) => string> = {
  type: (types: JsonValue) => `must be ${typesInWords(types)}`,
  enum: mustBeAmong,
  const: (value: JsonValue) => mustBeAmong([value]),
  minimum: (limit: number) => `must not be less than ${limit}`,
  maximum: (limit: number) => `must not be greater than ${limit}`,
  exclusiveMinimum: (limit: number) => `must be greater than ${limit}`,
  exclusiveMaximum: (limit: number) => `must be less than ${limit}`,
  multipleOf: (divisor: number) => `must be divisible by ${divisor}`,
  minLength: (limit: number) =>
    limit === 1 ? 'must not be empty' : `must have at least ${limit} characters`,
  maxLength: (limit: number) => `must have at most ${limit} characters`,
  pattern: (pattern: string) => `must match /${pattern}/`,
  format: (format: string) => `must have the format ${format}`,
  minItems: (limit: number) => (limit === 1 ? 'must not be empty' : `must have at least ${limit} items`),
  maxItems: (limit: number) => `must have at most ${limit} items`,
  uniqueItems: () => 'must not hold an item twice',
  contains: (schema: JsonValue) => `must hold an item that matches ${JSON.stringify(schema)}`,
  minContains: (limit: number) => `must hold at least ${limit} matching items`,
  maxContains: (limit: number) => `must hold at most ${limit} matching items`,
  minProperties: (limit: number) => `must have at least ${limit} properties`,
  maxProperties: (limit: number) => `must have at most ${limit} properties`,
  not: (schema: JsonValue) => `must not match ${JSON.stringify(schema)}`,
  anyOf: () => 'must have one of the allowed forms',
  oneOf: () => 'must have exactly one of the allowed forms',
  false: () => 'is not allowed',
};

/** The validator lists every schema on the way to a fault, outermost first. Only the faults are of use. */
function explain(errors: OutputUnit[], root: JsonObject, lookup: Lookup, report: Report): void {
  const before = report.problems.length;
  let summed: OutputUnit | undefined;
  for (const error of errors) {
    if (report.full) return;
    const { keyword, keywordLocation, instanceLocation } = error;
    if (
      summed &&
      (keyword === 'false'
        ? instanceLocation.startsWith(summed.instanceLocation)
        : keywordLocation.startsWith(`${summed.keywordLocation}/`))
    )
      continue;
    summed = ['anyOf', 'oneOf', 'contains'].includes(keyword) ? error : undefined;

    const path = [...report.path, ...keysOf(instanceLocation)];
    const missing = /(?:required property|but does not have) "(.*)"\.$/s.exec(error.error)?.[1];
    if (missing !== undefined) report.add('is required', [...path, missing]);
    else if (Object.hasOwn(MESSAGES, keyword)) {
      report.add(MESSAGES[keyword]?.(valueAt(keywordLocation, root, lookup) as never) ?? '', path);
    }
  }
  if (report.problems.length === before) report.add('does not match its schema');
}

function valueAt(location: string, root: JsonObject, lookup: Lookup): JsonValue | undefined {
  return keysOf(location).reduce<JsonValue | undefined>((at, key) => {
    const node = at as JsonObject | undefined;
    return key === '$ref' && typeof node?.$ref === 'string' ? targetOf(node, lookup) : node?.[key];
  }, root);
}

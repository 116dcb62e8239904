import { dereference, validate, type OutputUnit, type Schema } from '@cfworker/json-schema';
import { isJsonObject, type JsonObject, type JsonValue } from '../wire/json.js';
import { ADVISORY, keysOf, listOf, objectOf } from './keywords.js';
import type { Report } from './report.js';
import { mustBeAmong } from './rules.js';
import { SchemaError } from './schema-error.js';

type Lookup = Record<string, Schema | boolean>;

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

function prepare(schema: JsonObject, formats: boolean): { root: JsonObject; lookup: Lookup } {
  try {
    if (!isJsonObject(schema)) throw new Error('it is not an object');
    // The validator writes on the schema that it is given.
    const root = JSON.parse(JSON.stringify(schema)) as JsonObject;
    const lookup = dereference(root);
    const nodes = [...new Set<unknown>(Object.values(lookup))].filter(isJsonObject);
    for (const node of nodes) relax(node, lookup, formats);
    for (const node of nodes) decideUnion(node, lookup);
    return { root, lookup };
  } catch (error) {
    throw new SchemaError(`This JSON Schema cannot be used: ${(error as Error).message}`, { cause: error });
  }
}

function targetOf(node: JsonObject, lookup: Lookup): JsonValue | undefined {
  return lookup[(node as Schema).__absolute_ref__ ?? ''] as JsonValue | undefined;
}

function relax(node: JsonObject, lookup: Lookup, formats: boolean): void {
  if (typeof node.$ref === 'string' && targetOf(node, lookup) === undefined) {
    throw new Error(
      `"${node.$ref}" is not in it, and a $ref is never fetched. Put the definition under $defs.`,
    );
  }
  if (node.$comment === ADVISORY) for (const keyword of Object.keys(node)) delete node[keyword];
  if (!formats) delete node.format;
  if (typeof node.pattern !== 'string') return;
  try {
    new RegExp(node.pattern, 'u');
  } catch {
    // One written for JavaScript without the `u` flag is left to its owner. One that is broken either way throws.
    new RegExp(node.pattern);
    delete node.pattern;
  }
}

/**
 * Rewrites a union whose branch can be told at a glance as conditions, so that only that branch is tried.
 * The problems are then that branch's, and a recursive union does not take exponential time.
 */
function decideUnion(node: JsonObject, lookup: Lookup): void {
  const keyword = node.oneOf ? 'oneOf' : 'anyOf';
  const branches = listOf(node[keyword]).map(objectOf);
  if (branches.length < 2) return;
  const targets = branches.map((branch) => ({ ...objectOf(targetOf(branch, lookup)), ...branch }));
  const conditions = byNull(keyword, branches) ?? byType(branches, targets) ?? byTag(branches, targets);
  if (!conditions) return;
  node.allOf = [...listOf(node.allOf), ...conditions];
  delete node[keyword];
}

function byNull(keyword: string, branches: JsonObject[]): JsonObject[] | undefined {
  const [other, ...more] = branches.filter((branch) => JSON.stringify(branch) !== '{"type":"null"}');
  return keyword === 'anyOf' && other && more.length === 0
    ? [{ if: { type: 'null' }, else: other }]
    : undefined;
}

const when = (condition: JsonObject, branch: JsonObject | undefined): JsonObject => ({
  if: { not: condition },
  else: branch ?? {},
});

function byType(branches: JsonObject[], targets: JsonObject[]): JsonObject[] | undefined {
  const types = targets.map(({ type }) => type).filter((type) => typeof type === 'string');
  if (new Set(types.map((type) => (type === 'integer' ? 'number' : type))).size < branches.length)
    return undefined;
  return [{ type: types }, ...types.map((type, index) => when({ type }, branches[index]))];
}

function byTag(branches: JsonObject[], targets: JsonObject[]): JsonObject[] | undefined {
  for (const key of Object.keys(objectOf(targets[0]?.properties))) {
    const tags = targets
      .filter(({ type, required }) => type === 'object' && listOf(required).includes(key))
      .map(({ properties }) => objectOf(objectOf(properties)[key]).const)
      .filter((tag) => tag !== undefined && typeof tag !== 'object');
    if (new Set(tags).size < branches.length) continue;
    const tagged = (tag: JsonObject): JsonObject => ({
      type: 'object',
      required: [key],
      properties: { [key]: tag },
    });
    return [
      tagged({ enum: tags }),
      ...tags.map((tag, index) => when(tagged({ const: tag }), branches[index])),
    ];
  }
  return undefined;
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

import { deepCompareStrict, validate } from '@cfworker/json-schema';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { mustBeAmong } from '../values/index.js';

/** The keywords that judge a value without a schema for what it holds. Sizes come before what is slow. */
const LIMITS: Keyword[] = [
  'type',
  'const',
  'enum',
  'maxLength',
  'minLength',
  'pattern',
  'format',
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'maxItems',
  'minItems',
  'maxProperties',
  'minProperties',
];

type Limit = [Keyword, (value: unknown) => boolean];

const limits = new WeakMap<JsonObject, Limit[]>();

/** The first of those keywords that the value breaks. */
export function brokenLimit(schema: JsonObject, value: unknown): Keyword | undefined {
  let own = limits.get(schema);
  if (!own) {
    own = LIMITS.flatMap((keyword): Limit[] =>
      schema[keyword] === undefined ? [] : [[keyword, testFor(keyword, schema[keyword])]],
    );
    limits.set(schema, own);
  }
  return own.find(([, passes]) => !passes(value))?.[0];
}

function testFor(keyword: Keyword, limit: JsonValue): Limit[1] {
  if (keyword !== 'enum') {
    const alone = { [keyword]: limit };
    return (value) => validate(value, alone, '2020-12', {}).valid;
  }
  // The validator writes out the whole list for each value that is not in it.
  const choices = new Set<unknown>(limit as JsonValue[]);
  const compound = (limit as JsonValue[]).filter((choice) => typeof choice === 'object');
  return (value) => choices.has(value) || compound.some((choice) => deepCompareStrict(value, choice));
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

const MESSAGES = {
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
} satisfies Record<string, (limit: never) => string>;

export type Keyword = keyof typeof MESSAGES;

/** What a keyword of this schema demands, in words. */
export function demandInWords(schema: JsonObject, keyword: Keyword): string {
  return MESSAGES[keyword](schema[keyword] as never);
}

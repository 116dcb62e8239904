import { deepCompareStrict, validate } from '@cfworker/json-schema';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Keyword } from './messages.js';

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

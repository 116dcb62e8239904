import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { z } from 'zod';
import { contractFor } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Side } from '../../wire/published-skills.js';
import { SchemaDocument } from '../schema-document.js';
import { compareSchemas } from './compare-schemas.js';

function compare(sender: JsonObject, receiver: JsonObject, side: Side = 'input'): string[] {
  const gaps = compareSchemas(new SchemaDocument(sender, 'a'), new SchemaDocument(receiver, 'b'), side);
  const lines = gaps.map(({ pointer, sent, expected, certain }) =>
    `${certain ? '' : '? '}${pointer} ${sent} > ${expected}`.trim(),
  );
  return [...new Set(lines)];
}

const object = (properties: JsonObject, ...required: string[]): JsonObject => ({
  type: 'object',
  properties,
  required,
});
const string = { type: 'string' };
const tagged = (kind: string, size: JsonObject): JsonObject =>
  object({ kind: { const: kind }, size }, 'kind');
const tree = (name: string, label: JsonObject): JsonObject => ({
  $ref: `#/$defs/${name}`,
  $defs: { [name]: object({ label, children: { type: 'array', items: { $ref: `#/$defs/${name}` } } }) },
});

describe('comparing schemas', () => {
  it.each<[string, JsonObject, JsonObject]>([
    ['an optional field is added', object({ a: string }), object({ a: string, b: string })],
    ['a required field becomes optional', object({ a: string }, 'a'), object({ a: string })],
    [
      'a required field gains a default',
      object({ a: string }, 'a'),
      object({ a: { ...string, default: 'x' } }),
    ],
    [
      'Zod states the limits that every contract has',
      { type: 'integer' },
      { type: 'integer', minimum: Number.MIN_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER },
    ],
    ['an integer becomes a number', { type: 'integer' }, { type: 'number' }],
    ['a bound is only reworded', { type: 'integer', exclusiveMinimum: 0 }, { type: 'integer', minimum: 1 }],
    ['a list of values becomes a type', { enum: ['a', 'b'] }, { type: 'string', maxLength: 1 }],
    ['null is allowed another way', { type: ['string', 'null'] }, { anyOf: [string, { type: 'null' }] }],
    [
      'a recursive definition is renamed and widened',
      tree('A', { ...string, maxLength: 5 }),
      tree('B', string),
    ],
    [
      'a tagged union gains an option',
      { oneOf: [tagged('a', string)] },
      { oneOf: [tagged('b', { type: 'number' }), tagged('a', string)] },
    ],
    [
      'a rule that is not judged stays the same',
      { ...string, not: { const: 'x' }, maxLength: 1 },
      { ...string, not: { const: 'x' } },
    ],
  ])('finds nothing when %s', (_, sender, receiver) => {
    expect(compare(sender, receiver)).toEqual([]);
  });

  it.each<[JsonObject, JsonObject, string]>([
    [object({ a: string }), object({ a: string }, 'a'), '/a optional > required'],
    [object({ 'a/b~': string }), object({}), '/a~1b~0 optional > no such field'],
    [object({ constructor: string }), object({}), '/constructor optional > no such field'],
    [{ type: 'number' }, { type: 'integer' }, 'a number > an integer'],
    [{ type: 'number', maximum: 9 }, { type: 'number', maximum: 5 }, 'maximum 9 > maximum 5'],
    [{ enum: ['a', 'b'] }, { enum: ['a'] }, '"b" allowed > not allowed'],
    [string, { ...string, format: 'email' }, 'no format > format "email"'],
    [tree('A', string), tree('A', { ...string, minLength: 1 }), '/label no minLength > minLength 1'],
    [{ items: string }, { items: { type: 'number' } }, '/* a string > a number'],
    [{ prefixItems: [string, string] }, { prefixItems: [string, false] }, '/1 a string > not allowed'],
    [{ type: 'object' }, { ...object({ a: string }), additionalProperties: true }, '/a any value > a string'],
    [{ type: 'object', additionalProperties: string }, object({ a: string }), '/* any field > no such field'],
    [
      { oneOf: [tagged('a', string), tagged('b', string)] },
      { oneOf: [tagged('a', string), tagged('b', { type: 'null' })] },
      '/size a string > null',
    ],
    [{ ...string, pattern: 'a' }, { ...string, pattern: 'b' }, '?  pattern "a" > pattern "b"'],
    [string, { ...string, not: { const: 'x' } }, '?  no "not" rule > a "not" rule'],
    [object({ a: string }), object({ a: { ...string, default: 'x' } }), '? /a no default > default "x"'],
    [object({ a: { default: 1 } }), object({ a: { default: 2 } }), '? /a default 1 > default 2'],
  ])('from %j to %j finds %s', (sender, receiver, expected) => {
    expect(compare(sender, receiver)).toEqual([expected]);
  });

  it('lets output gain a field, but not lose even an optional one', () => {
    const [small, large] = [object({ a: string }), object({ a: string, b: string })];
    expect(compare(large, small, 'output')).toEqual([]);
    expect(compare(small, large, 'output')).toEqual(['/b no such field > optional']);
  });

  it('sees that output loses a format that is named only in words', () => {
    const url = contractFor(z.url().describe('A link.')).outputSchema;
    expect(compare(string, url, 'output')).toEqual(['?  no rule > rule "Format: uri."']);
  });

  it('sees a change behind a reference inside a rule that it does not judge', () => {
    const banning = (word: string): JsonObject => ({
      ...string,
      not: { $ref: '#/$defs/x' },
      $defs: { x: { const: word } },
    });
    expect(compare(banning('a'), banning('b'))).toEqual(['?  one "not" rule > another "not" rule']);
  });
});

describe('against Ajv', () => {
  const key = fc.constantFrom('a', 'b');
  const size = fc.integer({ min: 0, max: 2 });
  const number = fc.constantFrom(-1, 0, 0.5, 1, 1.5, 2, 4);
  const scalar = fc.oneof(number, fc.constantFrom(null, true, false, '', 'a', 'b', 'ab', 'abb'));
  const type = fc.constantFrom('null', 'boolean', 'integer', 'number', 'string', 'array', 'object');
  const plain = { noNullPrototype: true };

  const value = (depth: number): fc.Arbitrary<JsonValue> =>
    depth === 0
      ? scalar
      : fc.oneof(
          scalar,
          fc.array(value(depth - 1), { maxLength: 3 }),
          fc.dictionary(fc.constantFrom('a', 'b', 'c'), value(depth - 1), plain),
        );

  const keywords = (depth: number): fc.Arbitrary<JsonObject> => {
    const one = (name: string, of: fc.Arbitrary<unknown>): fc.Arbitrary<JsonObject> =>
      of.map((given) => ({ [name]: given }) as JsonObject);
    const flat = [
      one('type', type),
      one('type', fc.uniqueArray(type, { minLength: 1, maxLength: 3 })),
      one('enum', fc.uniqueArray(scalar, { minLength: 1, maxLength: 3 })),
      one('const', scalar),
      one('required', fc.uniqueArray(key)),
      one('multipleOf', fc.constantFrom(0.5, 1, 2)),
      one('pattern', fc.constantFrom('^a', 'b$')),
      one('uniqueItems', fc.boolean()),
      one('dependentRequired', fc.constant({ a: ['b'] })),
      ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'].map((name) => one(name, number)),
      ...['Length', 'Items', 'Properties'].flatMap((unit) => [
        one(`min${unit}`, size),
        one(`max${unit}`, size),
      ]),
    ];
    if (depth === 0) return fc.oneof(...flat);
    const inner = schema(depth - 1);
    const child = fc.oneof({ weight: 4, arbitrary: inner }, fc.boolean(), fc.constant({ $ref: '#' }));
    const list = fc.array(inner, { minLength: 1, maxLength: 2 });
    const nested = fc.oneof(
      // Saying what else is allowed takes away the assumption that a sender sends nothing undeclared.
      fc.record({ properties: fc.dictionary(key, child, plain), additionalProperties: child }, plain),
      fc.record({ if: inner, else: inner }, plain),
      one('patternProperties', fc.dictionary(fc.constantFrom('^a', 'c'), child, plain)),
      ...['items', 'additionalProperties', 'propertyNames'].map((name) => one(name, child)),
      ...['prefixItems', 'anyOf', 'oneOf', 'allOf'].map((name) => one(name, list)),
      one('not', inner),
    );
    return fc.oneof(fc.oneof(...flat), nested as fc.Arbitrary<JsonObject>);
  };

  const schema = (depth: number): fc.Arbitrary<JsonObject> =>
    fc.array(keywords(depth), { maxLength: 3 }).map((parts) => Object.assign({}, ...parts));

  /** Changes one subschema, so that the two stay alike, as two versions of a contract do. */
  function edit(node: JsonObject, path: number[], patch: JsonObject): JsonObject {
    const [step = 0, ...rest] = path;
    const copy = structuredClone(node);
    const children = Object.entries(copy)
      .flatMap(([name, child]) =>
        /^(pattern)?properties$/i.test(name) ? Object.values(child as JsonObject) : child,
      )
      .filter((child): child is JsonObject => isJsonObject(child) && !Array.isArray(child.a));
    const child = children[step % children.length];
    if (rest.length > 0 && child) Object.assign(child, edit(child, rest, patch));
    else if (step % 3 > 0) Object.assign(copy, patch);
    else delete copy[Object.keys(copy).filter((name) => name !== 'additionalProperties')[0] ?? ''];
    return copy;
  }

  it('reports nothing only when every value that the sender allows is one that the receiver allows', () => {
    const values = fc.sample(value(2), { seed: 1, numRuns: 400 });
    const path = fc.array(fc.nat(8), { minLength: 1, maxLength: 3 });
    let passed = 0;
    fc.assert(
      fc.property(schema(2), path, keywords(1), fc.boolean(), (first, steps, patch, swap) => {
        const second = edit(first, steps, patch);
        const [sender, receiver] = JSON.parse(JSON.stringify(swap ? [second, first] : [first, second]));
        if (compare(sender, receiver, swap ? 'output' : 'input').length > 0) return;
        passed++;
        const ajv = new Ajv2020({ strict: false, meta: false, validateSchema: false });
        // Ajv's tracking for unevaluatedProperties, which no schema here uses, throws on some recursive schemas.
        ajv.opts.unevaluated = false;
        const [sent, accepted] = [ajv.compile(sender), ajv.compile(receiver)];
        expect(values.filter((sample) => sent(sample) && !accepted(sample))).toEqual([]);
      }),
      { seed: 1, numRuns: 600 },
    );
    expect(passed).toBeGreaterThan(200);
  });
});

import type { JsonObject, JsonValue } from '../wire/json.js';
import { problemInWords } from '../wire/problem.js';
import { contractFor } from './contract-for.js';
import { SchemaError } from './contract.js';
import { fromJsonSchema } from './schema.js';

async function problems(schema: JsonObject, json: JsonValue): Promise<string[]> {
  const verdict = await contractFor(fromJsonSchema(schema)).parse(json);
  return verdict.ok ? [] : verdict.problems.map(problemInWords);
}

const node = (kind: string, properties: JsonObject): JsonObject => ({
  type: 'object',
  properties: { ...properties, kind: { const: kind } },
  required: ['kind', ...Object.keys(properties)],
});

const expression: JsonObject = {
  oneOf: [node('not', { of: { $ref: '#' } }), node('group', { of: { $ref: '#' } }), { $ref: '#/$defs/Flag' }],
  $defs: { Flag: node('flag', { on: { type: 'boolean' } }) },
};

describe('fromJsonSchema', () => {
  it('names each fault at its own place', async () => {
    const schema: JsonObject = {
      type: 'object',
      required: ['a/b', 'größe'],
      additionalProperties: false,
      properties: {
        age: { anyOf: [{ $ref: '#/$defs/Age' }, { type: 'null' }] },
        tags: { type: 'array', maxItems: 3, uniqueItems: true, items: { enum: ['a', 'b'] } },
        id: { anyOf: [{ type: 'string' }, { type: 'integer' }] },
        'the code': { anyOf: [{ const: 1 }, { minimum: 5 }] },
      },
      $defs: { Age: { type: 'integer', minimum: 0 } },
    };
    expect(
      await problems(schema, { age: -1, tags: ['a', 'c', 'a'], id: true, 'the code': 2, other: 1 }),
    ).toEqual([
      '/a~1b: is required',
      '/größe: is required',
      '/age: must not be less than 0',
      '/tags: must not hold an item twice',
      '/tags/1: must be one of "a", "b"',
      '/id: must be a string or an integer',
      '/the code: must have one of the allowed forms',
      '/other: is not allowed',
    ]);
  });

  it('follows only the branch that a discriminator names, however deep the recursion', async () => {
    let value: JsonObject = { kind: 'flag', on: 'yes' };
    for (let depth = 0; depth < 60; depth++) value = { kind: 'group', of: value };
    expect(await problems(expression, value)).toEqual([`${'/of'.repeat(60)}/on: must be true or false`]);
    expect(await problems(expression, { kind: 'and' })).toEqual([
      '/kind: must be one of "not", "group", "flag"',
    ]);
  });

  it('leaves the document as it was, and publishes it', () => {
    const schema = Object.freeze({ type: 'string', format: 'email' });
    const contract = contractFor(fromJsonSchema(schema));
    expect(contract.parse('no address')).toEqual({ ok: true, value: 'no address' });
    expect(contract.inputSchema).toMatchObject(schema);
  });

  it('still names a fault among very many', async () => {
    const found = await problems(
      { properties: { all: { items: { type: 'string' } } } },
      { all: Array(100_000).fill(1) },
    );
    expect(found[0]).toBe('/all/0: must be a string');
  });

  it.each<[JsonObject, RegExp]>([
    [{ properties: { a: { $ref: 'https://example.com/a.json' } } }, /never fetched/],
    [{ $ref: '#/$defs/Missing' }, /Missing/],
    [{ pattern: '(' }, /regular expression/],
    [null as never, /not an object/],
  ])('refuses the document %j', (schema, reason) => {
    expect(() => fromJsonSchema(schema)).toThrow(SchemaError);
    expect(() => fromJsonSchema(schema)).toThrow(reason);
  });

  it.each<JsonObject>([{ $ref: '#' }, { required: 5 }, { enum: 'a' }])(
    'gives a problem when %j breaks only in use',
    async (schema) => {
      expect(await problems(schema, {})).toEqual(['cannot be checked against its schema']);
    },
  );
});

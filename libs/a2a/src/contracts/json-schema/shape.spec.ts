import type { JsonObject } from '../../wire/json.js';
import { describeShape } from './shape.js';
import { declaredKeys } from './simplify.js';

const $defs: JsonObject = {
  Cat: {
    type: 'object',
    properties: { kind: { const: 'cat' }, lives: { type: 'integer' } },
    required: ['kind', 'lives'],
  },
  Dog: {
    type: 'object',
    properties: { kind: { const: 'dog' }, name: { type: 'string' } },
    required: ['kind'],
  },
};
const pet = { oneOf: [{ $ref: '#/$defs/Cat' }, { $ref: '#/$defs/Dog' }] };

describe('describeShape', () => {
  it('shows types, optional properties, choices, limits, descriptions and recursion', () => {
    const schema: JsonObject = {
      title: 'Person',
      description: 'Someone.',
      type: 'object',
      required: ['age', 'pet'],
      properties: {
        age: { type: 'integer', minimum: 0, maximum: 150, description: 'In\nyears.' },
        tier: { enum: ['free', 'pro'], default: 'free' },
        emails: { type: ['array', 'null'], maxItems: 3, items: { type: 'string', format: 'email' } },
        parent: { anyOf: [{ $ref: '#' }, { type: 'null' }] },
        pet,
      },
      $defs,
    };
    expect(describeShape(schema)).toBe(`// Someone.
{
  "age": integer,  // 0 to 150; In years.
  "tier"?: "free" | "pro",  // default "free"
  "emails"?: [string, ...] | null,  // at most 3 items; each: email
  "parent"?: <Person, as above> | null,
  "pet": {
    "kind": "cat",
    "lives": integer
  } | {
    "kind": "dog",
    "name"?: string
  }
}`);
  });

  it('stays short for a schema that expands without end, and keeps its top level', () => {
    const level = (n: number): JsonObject => ({
      properties: Object.fromEntries(
        'abcdefghij'.split('').map((key) => [key, { $ref: `#/$defs/L${n + 1}` }]),
      ),
    });
    const text = describeShape({
      ...level(0),
      $defs: Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`L${n}`, level(n)])),
    });
    expect(text.length).toBeLessThanOrEqual(4000);
    expect(text).toMatch(/^ {2}"j"\?: /m);
  });
});

describe('declaredKeys', () => {
  it.each<[string, JsonObject, object]>([
    [
      'a reference',
      { $ref: '#/$defs/Cat', $defs },
      { list: false, keys: ['kind', 'lives'], required: ['kind', 'lives'] },
    ],
    ['a union', { ...pet, $defs }, { list: false, keys: ['kind', 'lives', 'name'], required: ['kind'] }],
    [
      'a list',
      { type: 'array', items: { $ref: '#/$defs/Dog' }, $defs },
      { list: true, keys: ['kind', 'name'], required: ['kind'] },
    ],
    [
      'a union with another type',
      { anyOf: [{ $ref: '#/$defs/Dog' }, { type: 'string' }], $defs },
      { list: false, keys: ['kind', 'name'], required: [] },
    ],
    [
      'a union of lists',
      { anyOf: pet.oneOf.map((items) => ({ type: 'array', items })), $defs },
      { list: true, keys: ['kind', 'lives', 'name'], required: ['kind'] },
    ],
    ['an open schema', {}, { list: false, keys: [], required: [] }],
    ['a loop', { $ref: '#' }, { list: false, keys: [], required: [] }],
  ])('reads %s', (_, schema, expected) => {
    expect(declaredKeys(schema)).toEqual(expected);
  });
});

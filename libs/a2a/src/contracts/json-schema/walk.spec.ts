import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { problemInWords } from '../../wire/problem.js';
import { Report } from '../values/index.js';
import { compileJsonSchema } from './walk.js';

function problems(schema: JsonObject, json: unknown, formats = false): string[] {
  const report = new Report();
  compileJsonSchema(schema, { formats })(json, report);
  return report.problems.map(problemInWords);
}

const key = fc.constantFrom('a', 'b', 'ab');
const small = fc.nat(2);
const { value } = fc.letrec<{ value: JsonValue }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1, 1.5, '', 'a', '1'),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(key, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

const { schema } = fc.letrec<{ schema: JsonObject; part: JsonValue; inner: JsonValue }>((tie) => {
  const parts = fc.array(tie('part'), { minLength: 1, maxLength: 3 });
  const limits = fc.oneof(
    fc.record({ type: fc.constantFrom('string', 'integer', 'number', 'array', 'object', 'null') }),
    fc.record({ const: value }),
    fc.record({ enum: fc.tuple(value, fc.constant('z')) }),
    fc.record({ minimum: small, maxLength: small, minItems: small, maxProperties: small }),
    fc.record({ uniqueItems: fc.constant(true) }),
    fc.record({ required: fc.tuple(key) }),
    fc.record({ dependentRequired: fc.dictionary(key, fc.tuple(key)) }),
  );
  const applicators = fc.oneof(
    ...['allOf', 'anyOf', 'oneOf'].map((keyword) => fc.record({ [keyword]: parts })),
    ...['not', 'propertyNames'].map((keyword) => fc.record({ [keyword]: tie('part') })),
    ...['items', 'additionalProperties'].map((keyword) => fc.record({ [keyword]: tie('inner') })),
    ...['properties', 'patternProperties'].map((keyword) =>
      fc.record({ [keyword]: fc.dictionary(key, tie('inner')) }),
    ),
    fc.record({ prefixItems: parts }),
    fc.record({ dependentSchemas: fc.dictionary(key, tie('part')) }),
    fc
      .tuple(tie('part'), tie('part'), tie('part'))
      .map((all) => Object.fromEntries(['if', 'then', 'else'].map((name, at) => [name, all[at]]))),
  );
  return {
    schema: fc.oneof({ maxDepth: 3 }, limits, {
      weight: 3,
      arbitrary: fc.tuple(applicators, applicators).map(([one, other]) => ({ ...one, ...other })),
    }) as fc.Arbitrary<JsonObject>,
    part: fc.oneof({ weight: 5, arbitrary: tie('schema') }, fc.boolean()),
    inner: fc.oneof({ weight: 3, arbitrary: tie('part') }, fc.constant({ $ref: '#' })),
  };
});

it('accepts what Ajv accepts, for generated schemas and values', () => {
  const ajv = new Ajv2020({ strict: false, validateSchema: false, code: { optimize: false } });
  // Its own record of evaluated keys throws on some of these schemas.
  ajv.opts.unevaluated = false;
  const verdicts: boolean[] = [];
  fc.assert(
    fc.property(schema, fc.array(value, { minLength: 10 }), (generated, values) => {
      const document = JSON.parse(JSON.stringify(generated)) as JsonObject;
      const accepts = ajv.compile(document);
      for (const each of values) {
        verdicts.push(accepts(each));
        expect([each, problems(document, each).length === 0]).toEqual([each, verdicts.at(-1)]);
      }
    }),
    { seed: Number(process.env.SEED ?? 20302), numRuns: Number(process.env.RUNS ?? 100) },
  );
  expect(verdicts.filter(Boolean).length / verdicts.length).toBeGreaterThan(0.2);
  expect(verdicts.filter(Boolean).length / verdicts.length).toBeLessThan(0.8);
});

it.each<[JsonObject, JsonValue, string[]]>([
  [{ contains: { const: 1 } }, [], ['must hold an item that matches {"const":1}']],
  [{ contains: { const: 1 }, minContains: 0 }, [], []],
  [{ contains: { const: 1 }, minContains: 2 }, [1, 2], ['must hold at least 2 matching items']],
  [{ contains: { const: 1 }, maxContains: 1 }, [1, 1], ['must hold at most 1 matching items']],
  [
    { contains: { const: 1 }, prefixItems: [true], unevaluatedItems: false },
    [0, 1, 2],
    ['/2: is not allowed'],
  ],
  [{ items: [{ const: 1 }], additionalItems: false }, [1, 2], ['/1: is not allowed']],
  [
    { uniqueItems: true },
    [
      { a: 1, b: [2] },
      { b: [2], a: 1 },
    ],
    ['must not hold an item twice'],
  ],
  [{ uniqueItems: true }, [1, '1', [1], ['1'], { 0: 1 }, [[]], ['#0'], [{}], 'null', null], []],
  [
    { uniqueItems: true },
    ['a', 'b', 'a'].map((end) => 'x'.repeat(20_000) + end),
    ['must not hold an item twice'],
  ],
  [{ uniqueItems: true }, ['\uD800', '\uD801'].map((end) => 'x'.repeat(20_000) + end), []],
  [{ uniqueItems: true }, ['a', 'b'].map((end) => [['x'.repeat(50) + end]]), []],
  [{ uniqueItems: true }, ['a', 'a'].map((end) => [['x'.repeat(50) + end]]), ['must not hold an item twice']],
  [{ dependencies: { a: ['say "b".'] } }, { a: 1 }, ['/say "b".: is required']],
  [
    {
      $ref: '#/$defs/A',
      anyOf: [{ properties: { b: { const: 1 } } }, { properties: { c: { const: 1 } } }],
      unevaluatedProperties: false,
      $defs: { A: { properties: { a: { type: 'string' } } } },
    },
    { a: 1, b: 1, c: 2 },
    ['/a: must be a string', '/c: is not allowed'],
  ],
])('judges by %j', (document, json, expected) => {
  expect(problems(document, json)).toEqual(expected);
});

describe('the work of a check', () => {
  /** How often the check reads a property of the objects that `make` passes through `counted`. */
  function reads(
    document: JsonObject,
    make: (counted: <T extends object>(value: T) => T) => unknown,
  ): number {
    let count = 0;
    const json = make((target) => new Proxy(target, { get: (...args) => (count++, Reflect.get(...args)) }));
    problems(document, json);
    return count;
  }

  it('follows the length of a list of unique objects', () => {
    const at = (length: number) =>
      reads({ uniqueItems: true }, (counted) => Array.from({ length }, (_, id) => counted({ id })));
    expect(at(1000)).toBe(10 * at(100));
  });

  it('follows the depth of lists of unique lists', () => {
    const at = (depth: number) =>
      reads({ uniqueItems: true, items: { $ref: '#' } }, (counted) =>
        Array.from({ length: depth }).reduce((inner) => counted([inner, 'x'.repeat(50)]), 1),
      );
    expect(at(200)).toBeLessThan(11 * at(20));
  });

  it('follows the depth of a recursive union that has no discriminator', () => {
    const branch = (name: string): JsonObject => ({
      properties: { of: { $ref: '#' } },
      required: ['of', name],
    });
    const at = (depth: number) =>
      reads({ anyOf: [branch('a'), branch('b')] }, (counted) =>
        Array.from({ length: depth }).reduce((of) => counted({ of, a: 1, b: 1 }), {}),
      );
    expect(at(16)).toBeLessThan(5 * at(4));
  });

  it('ends once enough faults are known, also where they share one place', () => {
    const at = (name: string, length: number) =>
      reads({ additionalProperties: { items: { enum: ['a'] } } }, (counted) => ({
        [name]: counted(Array(length).fill('b')),
      }));
    expect(at('list', 20_000)).toBe(at('list', 2000));
    expect(at('x'.repeat(300), 20_000)).toBe(at('x'.repeat(300), 2000));
  });

  it('ends on a `url` that would take the validator for ever', () => {
    expect(problems({ format: 'url' }, `http://${'a'.repeat(80)}!`, true)).toHaveLength(1);
    expect(problems({ format: 'url' }, 'https://example.com/a?b', true)).toEqual([]);
  });
});

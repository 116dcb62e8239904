import fc from 'fast-check';
import { z } from 'zod';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { modelForm, type FormOptions } from './model-form.js';
import { withSafeNames } from './safe-names.js';

const formOf = (schema: z.ZodType, options?: FormOptions) =>
  modelForm(z.toJSONSchema(schema, { io: 'input' }) as JsonObject, options);
const dataOf = (form: ReturnType<typeof modelForm>, filled: JsonValue) => form.dataIn(form.read(filled));

it('drops a null that only the form asked for, and keeps one that is a value', () => {
  const form = formOf(z.object({ note: z.string().optional(), boss: z.string().nullable() }), {
    maxOptional: 0,
  });

  expect(form.schema.required).toEqual(['note', 'boss']);
  expect(dataOf(form, { note: null, boss: null, invented: 1 })).toEqual({ boss: null });
});

it('keeps a null for an optional field whose description speaks of it', () => {
  const insurer = z.string().nullish();
  const form = formOf(z.object({ first: insurer, second: insurer.describe('Null removes the insurer.') }));
  expect(dataOf(form, { first: null, second: null })).toEqual({ second: null });
});

it('requires nothing when partial, and takes an object of nulls as left out', () => {
  const form = formOf(z.object({ id: z.number(), to: z.object({ city: z.string() }) }), { partial: true });

  expect(JSON.stringify(form.schema)).not.toMatch(/"required":\["/);
  expect(dataOf(form, { id: 0, to: { city: null } })).toEqual({ id: 0 });
});

it('tells the model of a limit without enforcing it, so that a value is not bent to fit', () => {
  const { schema } = formOf(z.object({ percent: z.number().max(100).describe('Off.') }));
  expect(schema.properties.percent).toEqual({ type: 'number', description: 'Off.\nmaximum: 100' });
});

it('offers the fields of every branch of a union', () => {
  const card = z.object({ by: z.literal('card'), number: z.string() });
  const { schema } = formOf(z.discriminatedUnion('by', [card, z.object({ by: z.literal('cash') })]));

  expect(schema).toMatchObject({
    properties: { by: { enum: ['card', 'cash'] }, number: { type: 'string' } },
    required: ['by'],
  });
});

it.each([
  [z.array(z.number()), [1], [1]],
  [z.string(), '12', '12'],
  [z.record(z.string(), z.number()), '{"a":1}', { a: 1 }],
  [z.tuple([z.number(), z.string()]), '[1,"a"]', [1, 'a']],
  [z.union([z.string(), z.number()]), '"12"', '12'],
  [z.union([z.string(), z.number()]), 'no JSON', 'no JSON'],
  [z.any(), { given: 'as it is' }, { given: 'as it is' }],
])('takes data that is no plain object in the field value (%#)', (schema, value, expected) => {
  expect(dataOf(formOf(schema), { value })).toEqual(expected);
});

it('stays small for a schema whose references double at each level', () => {
  const level = (at: number) => ({ $ref: `#/$defs/${at}` });
  const $defs = Array.from({ length: 60 }, (_, at) => ({ allOf: [level(at + 1), level(at + 1)] }));
  const form = modelForm({ ...level(0), $defs: Object.fromEntries($defs.entries()) });

  expect(JSON.stringify(form.schema).length).toBeLessThan(5000);
});

it('gives any keys distinct names that providers take, and reads them back', () => {
  const key = fc.oneof(
    fc.string(),
    fc.constantFrom('a-b', 'a_b', 'a b', '__proto__', 'x'.repeat(70), 'x'.repeat(71)),
  );
  fc.assert(
    fc.property(fc.uniqueArray(key, { minLength: 1 }), (keys) => {
      const named = withSafeNames(keys, 'field', (each) => each);
      const properties = Object.fromEntries(keys.map((each) => [each, { type: 'string' }]));
      const form = modelForm({ type: 'object', properties });

      expect(
        Object.keys(form.schema.properties).filter((name) => /^[a-z_]\w{0,63}$/i.test(name)),
      ).toHaveLength(keys.length);
      expect(new Map(Object.entries(form.read(Object.fromEntries(named))!))).toEqual(
        new Map(keys.map((each) => [each, each])),
      );
    }),
    { seed: 17 },
  );
});

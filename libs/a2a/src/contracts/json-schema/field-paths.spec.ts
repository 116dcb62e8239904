import { z } from 'zod';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { fieldPathsOf } from './field-paths.js';

const pathsOf = (schema: z.ZodType, json: JsonValue) =>
  fieldPathsOf(z.toJSONSchema(schema, { io: 'input', reused: 'ref' }) as JsonObject, json);
const Line = z.object({ cents: z.number().default(50) });

it('tells fields of one name apart by their place, through lists, maps, unions and references', () => {
  const schema = z.object({
    cents: z.number(),
    lines: z.array(Line),
    byCode: z.record(z.string(), Line),
    extra: z.union([z.string(), Line]).nullable(),
    unsent: Line.optional(),
  });
  const json = { cents: 1, lines: [{}, { cents: 2 }], byCode: { a: {} }, extra: { cents: 3, unknown: 4 } };
  expect(pathsOf(schema, json)).toEqual({
    named: ['cents', 'lines', 'lines.cents', 'byCode', 'byCode.*', 'extra', 'extra.cents'],
    defaults: ['lines.cents = 50', 'byCode.*.cents = 50'],
    unset: ['unsent'],
  });
});

it('has the defaults within an object that is itself a default', () => {
  expect(pathsOf(z.object({ fee: Line.prefault({}) }), {}).defaults).toEqual(['fee = {}', 'fee.cents = 50']);
});

it('has no more paths for a deep tree than for a shallow one', () => {
  const Tree = z.object({
    get left() {
      return Tree.optional();
    },
    get right() {
      return Tree.optional();
    },
  });
  const tree = (depth: number): JsonValue => (depth ? { left: tree(depth - 1), right: tree(depth - 1) } : {});
  expect(pathsOf(z.object({ top: Tree }), { top: tree(8) }).named).toEqual(['top', 'top.left', 'top.right']);
});

import { z } from 'zod';
import { callerContractFor } from '../caller-contract.js';
import { contractFor } from '../contract-for.js';
import { fromJsonSchema } from '../schema.js';

const at = '2030-01-31T09:00:00.000Z';
const ok = (value: unknown): object => ({ ok: true, value });

describe('a Zod schema', () => {
  const Booking = z.object({
    guests: z.int().min(1).default(2),
    code: z
      .string()
      .transform((text) => text.length)
      .pipe(z.number()),
    stays: z.array(z.object({ from: z.date(), to: z.union([z.date(), z.literal('open')]) })),
  });
  const contract = contractFor(Booking);
  const json = { code: 'abc', stays: [{ from: at, to: at }] };

  it('publishes each direction, with dates as strings and no closed object', () => {
    const stays = { items: { properties: { from: { type: 'string', format: 'date-time' } } } };
    expect(contract.inputSchema).toMatchObject({
      required: ['code', 'stays'],
      properties: { guests: { default: 2 }, code: { type: 'string' }, stays },
    });
    expect(contract.outputSchema).toMatchObject({
      required: ['guests', 'code', 'stays'],
      properties: { code: { type: 'number' }, stays },
    });
    expect(JSON.stringify([contract.inputSchema, contract.outputSchema])).not.toContain(
      'additionalProperties',
    );
  });

  it('parses with its defaults and transforms, gives Dates, and leaves the message alone', () => {
    expect(contract.parse({ ...json, extra: 1 })).toEqual(
      ok({ guests: 2, code: 3, stays: [{ from: new Date(at), to: new Date(at) }] }),
    );
    expect(json.stays[0]!.from).toBe(at);
  });

  it('points at what is wrong', () => {
    expect(contract.parse({ guests: '5', stays: [{ from: 'soon', to: at }] })).toMatchObject({
      problems: [{ pointer: '/guests' }, { pointer: '/code' }, { pointer: '/stays/0/from' }],
    });
  });

  it('checks and strips a result, even of an undeclared value that JSON cannot hold', () => {
    const result = { code: 'abc', stays: [{ from: new Date(at), to: 'open' }] };
    const expected = ok({ guests: 2, code: 3, stays: [{ from: at, to: 'open' }] });
    expect(contract.serialize({ ...result, extra: 1 })).toEqual(expected);
    expect(contract.serialize({ ...result, extra: 1n })).toEqual(expected);
    expect(contract.serialize({ ...result, guests: 0 })).toMatchObject({
      problems: [{ pointer: '/guests' }],
    });
  });

  it('runs its transforms once between a caller and an agent', () => {
    const caller = callerContractFor(Booking);
    expect(caller.serialize({ code: 'abc', stays: [{ from: new Date(at), to: new Date(at) }] })).toEqual(
      ok(json),
    );
    expect(caller.serialize({ code: 1, stays: [] })).toMatchObject({ ok: false });
    const result = { guests: 2, code: 3, stays: [] };
    expect(caller.parse(result)).toEqual(ok(result));
    expect(caller.parse({ ...result, code: 'abc' })).toMatchObject({ ok: false });
  });

  it('carries a Date through a codec in both directions', () => {
    const Moment = z.codec(z.iso.datetime(), z.date(), {
      decode: (text) => new Date(text),
      encode: (date) => date.toISOString(),
    });
    expect(contractFor(Moment).serialize(new Date(at))).toEqual(ok(at));
    expect(callerContractFor(Moment).parse(at)).toEqual(ok(new Date(at)));
  });

  it('is refused where a catch would replace every date, and works with the remedy', () => {
    const never = new Date(0);
    for (const due of [z.date().catch(never), z.array(z.date()).catch([])])
      expect(() => contractFor(z.object({ due }))).toThrow('z.coerce.date()');
    for (const due of [z.coerce.date(), z.preprocess((text) => new Date(text as string), z.date())])
      expect(contractFor(due.catch(never)).parse(at)).toEqual(ok(new Date(at)));
  });

  it('waits for an async refinement', async () => {
    const Name = z.string().refine(async (name) => name !== 'root', 'is taken');
    expect(await contractFor(Name).parse('root')).toEqual({
      ok: false,
      problems: [{ pointer: '', message: 'is taken' }],
    });
  });

  it.each<[string, (lookUp: () => Promise<void>) => z.ZodType]>([
    ['refinement', (lookUp) => z.string().refine(lookUp)],
    ['superRefine', (lookUp) => z.string().superRefine(lookUp)],
    ['transform', (lookUp) => z.string().transform(lookUp)],
    ['custom type', (lookUp) => z.custom(lookUp)],
  ])('starts an async %s only once, so that no rejection goes unhandled', async (_, schemaWith) => {
    const outage = Promise.reject(new Error('No database.'));
    const lookUp = jest.fn(() => outage);
    const checks = contractFor(z.object({ name: schemaWith(lookUp).optional() }));
    await expect(checks.parse({ name: 'ana' })).rejects.toThrow('No database.');
    expect(lookUp).toHaveBeenCalledTimes(1);
  });

  it.each<[string, z.ZodType, string]>([
    ['a pattern with flags', z.string().regex(/^abc$/i), 'ABC'],
    ['a trimmed string', z.string().trim().max(1), ' a '],
    ['a coerced number', z.coerce.number(), '5'],
    ['a preprocessed value', z.preprocess(Number, z.number()), '5'],
    ['a caught value', z.number().catch(0), 'x'],
  ])('is not refused by its stored schema for %s', (_, inner, value) => {
    const real = contractFor(z.object({ value: inner }));
    expect(real.parse({ value })).toMatchObject({ ok: true });
    expect(contractFor(fromJsonSchema(real.inputSchema)).parse({ value })).toMatchObject({ ok: true });
  });
});

it('takes a date in one branch of a union where another has text', () => {
  const at = '2030-01-31T09:00:00Z';
  const Either = z.union([
    z.object({ since: z.date() }),
    z.object({ k: z.literal('a'), at: z.date() }),
    z.object({ k: z.literal('b'), at: z.string(), until: z.date() }),
  ]);
  expect(contractFor(Either).parse({ k: 'b', at, until: at })).toEqual({
    ok: true,
    value: { k: 'b', at, until: new Date(at) },
  });
});

import addFormats from 'ajv-formats';
import { Ajv2020 } from 'ajv/dist/2020.js';
import * as v from 'class-validator';
import fc from 'fast-check';
import { z } from 'zod';
import { contractFor, fromJsonSchema, type Schema } from '../../libs/a2a/src/contracts/index.js';

const ajv = new Ajv2020({ strictTypes: false });
addFormats(ajv);

function dto(decorator: PropertyDecorator): Schema {
  class One {}
  decorator(One.prototype, 'value');
  return One;
}
const zod = (value: z.ZodType): Schema => z.object({ value });

const ID = '3f2b8c1e-7a4d-4e9b-8c3a-1d2e3f4a5b6c';
const KOELN = 'https://de.wikipedia.org/wiki/Köln';

/** Each with values that a handler may rightly return. */
const CASES: [string, Schema, string[]][] = [
  ['@IsEmail', dto(v.IsEmail()), ['josé@example.com', 'a@köln.de', '"a b"@example.com']],
  [
    '@IsUrl',
    dto(v.IsUrl({ require_protocol: true })),
    [KOELN, 'https://example.com/?a[]=1|2', 'https://a.com/100%'],
  ],
  ['@IsIP(4)', dto(v.IsIP(4)), ['192.0.2.1']],
  ['@IsIP(6)', dto(v.IsIP(6)), ['fe80::1%eth0', '::ffff:192.0.2.1']],
  ['@IsUUID', dto(v.IsUUID()), [ID]],
  [
    '@IsRFC3339',
    dto(v.IsRFC3339()),
    ['2028-02-29T10:00:00Z', '2016-12-31T23:59:60Z', '2030-01-31 09:00:00.5+01:00'],
  ],
  ['@IsDate', dto(v.IsDate()), ['2028-02-29T10:00:00.000Z']],
  ['z.email', zod(z.email()), ['a@b-.com']],
  ['z.email with Unicode', zod(z.email({ pattern: z.regexes.unicodeEmail })), ['josé@example.com']],
  ['z.url', zod(z.url()), [KOELN]],
  ['z.iso.datetime', zod(z.iso.datetime({ offset: true })), ['2028-02-29T10:00:00+01:00']],
  ['z.iso.date', zod(z.iso.date()), ['2028-02-29']],
  ['z.iso.duration', zod(z.iso.duration()), ['PT0.5S']],
  ['z.ipv4', zod(z.ipv4()), ['192.0.2.1']],
  ['z.ipv6', zod(z.ipv6()), ['fe80::1']],
  ['z.guid', zod(z.guid()), [ID]],
  ['fromJsonSchema', fromJsonSchema({ properties: { value: { format: 'email' } } }), ['josé@example.com']],
];

describe.each(CASES)('a result under %s', (_, schema, values) => {
  const contract = contractFor(schema);
  const fits = ajv.compile(contract.outputSchema);

  it('goes out unchanged, and fits its published schema', () => {
    for (const value of values) {
      expect(contract.serialize({ value })).toEqual({ ok: true, value: { value } });
      expect([value, fits({ value })]).toEqual([value, true]);
    }
  });

  it('is refused or still fits when a character is changed', async () => {
    const changed = fc
      .tuple(
        fc.constantFrom(...values),
        fc.noBias(fc.nat()),
        fc.constantFrom(...'0 1 3 6 9 é % - . : z'.split(' '), ''),
        fc.nat(1),
      )
      .map(
        ([text, at, put, cut]) =>
          text.slice(0, at % text.length) + put + text.slice((at % text.length) + cut),
      );
    await fc.assert(
      fc.asyncProperty(changed, async (value) => {
        const verdict = await contract.serialize({ value });
        return !verdict.ok || fits(verdict.value);
      }),
      { seed: 20304, numRuns: 200 },
    );
  });
});

it.each(['2026-02-30T10:00:00Z', '2026-02-28T10:00:60Z'])(
  'refuses %s, which is no moment, in both directions',
  (value) => {
    const contract = contractFor(dto(v.IsRFC3339()));
    const refusal = { problems: [{ pointer: '/value', message: 'must be RFC 3339 date' }] };
    expect([contract.parse({ value }), contract.serialize({ value })]).toMatchObject([refusal, refusal]);
  },
);

it('keeps a format for input, and for results says it in words', () => {
  const { inputSchema, outputSchema } = contractFor(dto(v.IsEmail()));
  expect(inputSchema.properties).toEqual({ value: { type: 'string', format: 'email' } });
  expect(outputSchema.properties).toEqual({ value: { type: 'string', description: 'Must be an email.' } });
  expect(contractFor(z.url()).outputSchema).toMatchObject({ description: 'Format: uri.' });
  expect(contractFor(z.iso.datetime()).outputSchema).toMatchObject({ format: 'date-time' });
});

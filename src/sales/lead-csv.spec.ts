import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import type { IncomingFile, TaskContext } from 'nest-a2a';
import { importLeads, MAX_ROWS } from './import-leads.js';
import { ScoringService } from './scoring.service.js';

const HEADER = 'leadId,company,industry,estimatedValue';

/** Answers that no spare column holds a field. */
const task = { progress: async () => {}, ask: async () => ({}) } as unknown as TaskContext;

/** The report, the scored file, and the leads that reached the scoring service. */
async function readLeads(...chunks: (string | Buffer)[]) {
  const file = { mediaType: 'text/csv', stream: () => Readable.from(chunks, { objectMode: false }) };
  const scoring = new ScoringService();
  const score = jest.spyOn(scoring, 'score');
  const { report, csv } = await importLeads(file as IncomingFile, scoring, task);
  return Object.assign(report, { csv: await text(csv), leads: score.mock.calls.map(([lead]) => lead) });
}

const withAmounts = (cells: string[]): string =>
  [HEADER, ...cells.map((cell) => `L-1,Acme,retail,"${cell}"`)].join('\n');

describe('reading leads', () => {
  it.each([
    ['250000000', 250_000_000],
    ['250,000,000.50', 250_000_000.5],
    ['250.000.000,50', 250_000_000.5],
    ['Rp 250.000.000', 250_000_000],
    ['250\u00a0000', 250_000],
    ['1234,567', 1234.567],
    ['0.125', 0.125],
    ['2.5E+08', 250_000_000],
    ['1.234E+08', 123_400_000],
    ['２５０，０００，０００', 250_000_000],
    ['Rp 900.000', 900_000],
    ['Rp. 900.000,-', 900_000],
    ['Rp900.000,50', 900_000.5],
    ['900,000 IDR', 900_000],
  ])('reads %s as %d', async (cell, estimatedValue) => {
    expect((await readLeads(withAmounts([cell]))).leads).toMatchObject([{ estimatedValue }]);
  });

  it.each([
    ['900.000', ['250.000.000']],
    ['900.000', ['5', '12500000,5']],
    ['900.000', ['Rp 750.000']],
    ['900,000', ['250,000,000']],
  ])('reads %s as 900000 above %j', async (cell, others) => {
    const { leads, errors } = await readLeads(withAmounts([cell, ...others]));
    expect([leads[0]?.estimatedValue, errors]).toEqual([900_000, []]);
  });

  it.each([
    [['750.000']],
    [['250000000', '250 000 000']],
    [['250,000,000']],
    [['250.000.000', '12.5']],
    [['Rp 5', '1.2.3']],
  ])('does not guess what 900.000 means above %j', async (others) => {
    const { errors } = await readLeads(withAmounts(['900.000', ...others]));
    expect(errors[0]).toEqual({ row: 2, reason: expect.stringContaining('could be 900 or 900000') });
  });

  it('reads an amount as it was meant or not at all, in any locale', async () => {
    const locales = fc.constantFrom('id-ID', 'en-US', 'en-IN', 'fr-FR', 'de-CH');
    const amounts = fc.array(
      fc.oneof(
        fc.nat(999_999),
        fc.nat(),
        fc.nat().map((cents) => cents / 100),
      ),
    );
    const law = fc.asyncProperty(locales, amounts, async (locale, values) => {
      const { leads, errors } = await readLeads(
        withAmounts(values.map((value) => value.toLocaleString(locale))),
      );
      for (const { reason } of errors) expect(reason).toContain('could be');
      const read = values.filter((_, index) => !errors.some(({ row }) => row === index + 2));
      expect(leads.map((lead) => lead.estimatedValue)).toEqual(read);
    });
    await fc.assert(law, { seed: 1 });
  });

  it.each([
    'Lead ID,Company Name,Industry,Estimated Value (Rp),Email Address,Phone Number,Lead Source',
    'Lead No.,Company,Industry,Value,Email,Mobile No.,Source of lead',
    'Lead #,Company,Industry,Value,Email,Tel #,Source',
    'ID,Account,INDUSTRY,deal_value_idr,E-mail,Mobile,Source',
    'lead_id,company,industry,"Estimated\nvalue",contact.email,contact.phone,source',
  ])('takes the headings %j', async (header) => {
    const { leads, unusedColumns } = await readLeads(`${header}\nL-1,Acme,retail,5,a@acme.example,021,event`);
    const contact = { email: 'a@acme.example', phone: '021' };
    expect({ leads, unusedColumns }).toEqual({
      leads: [
        { leadId: 'L-1', company: 'Acme', industry: 'retail', estimatedValue: 5, contact, source: 'event' },
      ],
    });
  });

  it("prefers a field's own name, and reports every column that it did not use", async () => {
    const file = `ID,${HEADER},Mobile,Phone Number,Owner,,\n7,L-1,Acme,retail,5,081,021,Sari,note,`;
    expect(await readLeads(file)).toMatchObject({
      leads: [{ leadId: 'L-1', contact: { phone: '021' } }],
      unusedColumns: ['ID', 'Owner', 'column 9'],
    });
  });

  it("takes a row's mobile number where its phone is empty", async () => {
    const { leads } = await readLeads(
      `${HEADER},Phone,Mobile\nL-1,Acme,retail,5,021,081\nL-2,Acme,retail,5,-,082`,
    );
    expect(leads.map(({ contact }) => contact?.phone)).toEqual(['021', '082']);
  });

  it.each(['unknown', '#N/A', 'NULL', '—'])('gives no points for the contact %s', async (cell) => {
    const { scores } = await readLeads(`${HEADER},email,phone\nL-1,Acme,retail,5,${cell},${cell}`);
    expect(scores).toMatchObject([{ score: 15 }]);
  });

  it('counts a phone with no email, but not a placeholder', async () => {
    const { scores } = await readLeads(
      `${HEADER},email,phone\nL-1,Acme,retail,5,,021\nL-2,Acme,retail,5,n/a,-`,
    );
    expect(scores.map(({ score }) => score)).toEqual([23, 15]);
  });

  it.each([
    ['L-1,Acme,retail,1.234', 'could be 1.234 or 1234'],
    ['L-1,Acme,retail,"1,234"', 'could be 1234 or 1.234'],
    ['L-1,Acme,retail,a lot', '"a lot" is not a number'],
    ['L-1,Acme,retail,$500', '"$500" is not a number of rupiah'],
    ['L-1,Acme,retail,-5', 'estimatedValue must not be less than 0'],
    ['L-1,Acme,retail,', 'estimatedValue is missing'],
    ['L-1,,retail,5', 'company is missing'],
    ['L-1,Acme,retail,250,000', 'has 5 cells for 4 columns'],
  ])('reports the row %s', async (row, reason) => {
    expect(await readLeads(`${HEADER}\n${row}`)).toMatchObject({
      leads: [],
      errors: [{ row: 2, reason: expect.stringContaining(reason) }],
    });
  });

  it('reports an unquoted amount that spills into an optional column', async () => {
    const { errors } = await readLeads(`${HEADER},phone\nL-1,Acme,retail,250,000,`);
    expect(errors).toEqual([{ row: 2, reason: expect.stringContaining('has 6 cells for 5 columns') }]);
  });

  it('reads the same wherever a download is cut', async () => {
    const rows = Array.from({ length: 1500 }, (_, n) => `L-${n},"Café\r\n上海 🚚",retail,${n % 7 ? n : 'x'}`);
    const bytes = Buffer.from([HEADER, ...rows].join('\r\n'));
    const whole = await readLeads(bytes);
    expect([whole.leads.length, whole.errors.at(-1)?.row]).toEqual([1285, 1500]);
    expect(await readLeads(...Array.from(bytes, (byte) => Buffer.of(byte)))).toEqual(whole);
  });

  it.each(['\n', '\r\n', '\r'])('numbers rows as a spreadsheet does, with lines ended by %j', async (end) => {
    const lines = ['Leads', '', HEADER, 'L-1,"Two', 'lines",retail,x', ',,,', '', 'L-2,Acme,retail,y'];
    expect((await readLeads(lines.join(end))).errors.map(({ row }) => row)).toEqual([4, 7]);
  });

  it('does not count the line that tells Excel the delimiter', async () => {
    const { errors } = await readLeads(`sep=,\n${HEADER}\nL-1,Acme,retail,x`);
    expect(errors).toMatchObject([{ row: 2 }]);
  });

  it.each([
    ['leadId,company,industry\nL-1,Acme,retail', 'no column for estimatedValue'],
    [`${HEADER},Company\nL-1,Acme,retail,5,Other`, 'two columns for company'],
    [`${HEADER}\nL-1,Acme,retail,5\nL-2,"Acme,retail,5\nL-3,Acme,retail,5`, 'quote in row 3'],
    [`${HEADER}\nL-1,"Acme,retail,5\nL-2,"Maju",retail,5`, 'quote in row 2'],
    [`${HEADER}\nL-1,Caf\uFFFD,retail,5`, 'in row 2 that is not UTF-8'],
    ['id,company,industry,Value,Amount', 'two columns for estimatedValue, "Value" and "Amount"'],
    [`${HEADER} ($)`, 'no column for estimatedValue'],
    [`${HEADER} (juta)`, 'no column for estimatedValue'],
    ['PK\x03\x04\x14\0', 'is a workbook'],
    ['', 'is empty'],
  ])('refuses the file %j', async (file, cause) => {
    await expect(readLeads(file)).rejects.toThrow(cause);
  });

  it('refuses a file with too many rows', async () => {
    await expect(readLeads(HEADER + '\nx,,,'.repeat(MAX_ROWS + 1))).rejects.toThrow('more than 250000 rows');
  });
});

describe('the scored file', () => {
  it.each(['=1+1', '+1+1', '-1+1', '@SUM(A1)', ' =1+1'])(
    'keeps %j from acting as a formula',
    async (company) => {
      const { csv } = await readLeads(`${HEADER}\nL-1,"${company}",retail,5`);
      expect(parse(csv, { bom: true, columns: true })).toMatchObject([
        { company: `'${company.trim()}`, score: '15' },
      ]);
    },
  );
});

import { parse } from 'csv-parse/sync';
import { readLeads, writeScores } from './lead-csv.js';

const HEADER = 'leadId,company,industry,estimatedValue';

describe('readLeads', () => {
  it.each([
    ['250000000', 250_000_000],
    ['250,000,000.50', 250_000_000.5],
    ['250.000.000,50', 250_000_000.5],
    ['Rp 250.000.000', 250_000_000],
    ['250\u00a0000', 250_000],
    ['1234,567', 1234.567],
    ['0.125', 0.125],
    ['2.5E+08', 250_000_000],
  ])('reads %s as %d', (cell, estimatedValue) => {
    expect(readLeads(`${HEADER}\nL-1,Acme,retail,"${cell}"`).leads).toMatchObject([{ estimatedValue }]);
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
    ['L-1,Caf\uFFFD,retail,5', 'UTF-8'],
  ])('reports the row %s', (row, reason) => {
    expect(readLeads(`${HEADER}\n${row}`)).toEqual({
      leads: [],
      errors: [{ line: 2, reason: expect.stringContaining(reason) }],
    });
  });

  it.each(['\n', '\r\n', '\r'])("counts the file's own lines, ended by %j", (end) => {
    const lines = ['Leads', '', HEADER, 'L-1,"Two', 'lines",retail,x', ',,,', '', 'L-2,Acme,retail,y'];
    expect(readLeads(lines.join(end)).errors.map(({ line }) => line)).toEqual([4, 8]);
  });

  it.each([
    ['leadId,company,industry\nL-1,Acme,retail', 'no column for estimatedValue'],
    [`${HEADER},Company\nL-1,Acme,retail,5,Other`, 'two columns for company'],
    [`${HEADER}\nL-1,Acme,retail,5\nL-2,"Acme,retail,5\nL-3,Acme,retail,5`, 'quote on line 3'],
  ])('refuses the file %j', (text, cause) => {
    expect(() => readLeads(text)).toThrow(cause);
  });
});

describe('writeScores', () => {
  it.each(['=1+1', '+1+1', '-1+1', '@SUM(A1)', ' =1+1'])('keeps %j from acting as a formula', (company) => {
    const { leads } = readLeads(`${HEADER}\nL-1,"${company}",retail,5`);
    const csv = writeScores(leads, [{ leadId: 'L-1', score: 15, recommendation: 'deprioritize' }]);
    expect(parse(csv, { bom: true, columns: true })).toMatchObject([
      { company: `'${company.trim()}`, score: '15' },
    ]);
  });
});

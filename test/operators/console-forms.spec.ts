import fc from 'fast-check';
import { movedProblems } from '../../libs/console/src/form/moved-problems.js';
import { readNumber } from '../../libs/console/src/form/read-number.js';

describe('a number field', () => {
  it.each([
    ['2,5', 2.5],
    ['250.000.000', 250_000_000],
    ['1.234,5', 1234.5],
    ["1'234.50", 1234.5],
    ['250 000', 250_000],
    [' −0,125 ', -0.125],
    ['1.1250', 1.125],
    ['1234.567', 1234.567],
    ['.5', 0.5],
    ['3.', 3],
    ['1e21', 1e21],
  ])('reads %j as %d', (text, value) => {
    expect(readNumber(text)).toEqual({ value });
  });

  it.each([
    ['250.000', /two ways: write 250000 or 250$/],
    ['1.125', /two ways: write 1125 or 1.1250$/],
    ['-1,500', /two ways: write -1500 or -1.5$/],
    ['9007199254740993', /too many digits/],
    ['1e999', /too many digits/],
    ...['25%', '1.2.3', '1,000,00', '1 2', '0x10', '-', 'Infinity'].map((text): [string, RegExp] => [
      text,
      /not a number/,
    ]),
  ])('refuses %j', (text, problem) => {
    expect(readNumber(text)).toEqual({ problem: expect.stringMatching(problem) });
  });

  it("never misreads a number as any country's browser writes it", () => {
    const locale = fc.constantFrom('en-US', 'id-ID', 'de-DE', 'de-CH', 'fr-FR', 'sv-SE');
    fc.assert(
      fc.property(fc.integer(), fc.constantFrom(1, 10, 100, 1000), locale, (digits, scale, locale) => {
        const text = (digits / scale).toLocaleString(locale);
        const { value, problem } = readNumber(text);
        expect(problem ? /^[−-]?\d{1,3}[.,]\d{3}$/.test(text) : value).toBe(problem ? true : digits / scale);
      }),
      { seed: 18, numRuns: 2000 },
    );
  });
});

it('keeps each problem with its item when another is removed', () => {
  fc.assert(
    fc.property(fc.uniqueArray(fc.nat(), { minLength: 1 }), fc.nat(), (ids, pick) => {
      const about = (list: number[]) =>
        list.map((id, index) => ({ pointer: `/a~1b/${index}/id`, message: `${id}` }));
      const data = (list: number[]) => ({ 'a/b': list.map((id) => ({ id })) });
      const left = ids.toSpliced(pick % ids.length, 1);
      expect(movedProblems(about(ids), data(ids), data(left))).toEqual(about(left));
      expect(movedProblems(about(ids), data(ids), data([...ids, -1]))).toEqual(about(ids));
    }),
    { seed: 18 },
  );
});

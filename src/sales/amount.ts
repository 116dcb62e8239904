/** The ways that spreadsheets write a number: what groups its digits, and what starts its fraction. */
const NOTATIONS = [
  {
    pattern: /^-?(\d+|[1-9]\d{0,2}([,'’\s]\d{2,3})*[,'’\s]\d{3})(\.\d+)?(e[+-]?\d+)?$/i,
    grouping: /[,'’\s]/g,
  },
  { pattern: /^-?(\d+|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d+)?(e[+-]?\d+)?$/i, grouping: /[.'’\s]/g },
];

/** Every number that a cell could mean: one for `1.234,5`, two for `1.234`, none for `a lot`. */
export function readingsOf(cell: string): number[] {
  const digits = cell.replace(/^(rp\.?|idr)|idr$/i, '').trim();
  const readings = NOTATIONS.filter(({ pattern }) => pattern.test(digits)).map(({ grouping }) =>
    Number(digits.replace(grouping, '').replace(',', '.')),
  );
  return [...new Set(readings)];
}

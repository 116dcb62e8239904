/** The ways that spreadsheets write a number: with a decimal point, and with a decimal comma. */
const NOTATIONS = [
  {
    pattern: /^-?(\d+(\.\d+)?(e[+-]?\d+)?|[1-9]\d{0,2}([,'’\s]\d{2,3})*[,'’\s]\d{3}(\.\d+)?)$/i,
    grouping: /[,'’\s]/g,
  },
  { pattern: /^-?(\d+(,\d+)?(e[+-]?\d+)?|[1-9]\d{0,2}([.'’\s]\d{3})+(,\d+)?)$/i, grouping: /[.'’\s]/g },
];
type Notation = (typeof NOTATIONS)[number];

const CURRENCY = /^(rp\.?|idr)|(idr|rp|[.,]-)$/gi;
const FULL_WIDTH = /[！-～]/g;

/** Reads a column of rupiah. `900.000` alone is 900 or 900000, but beside `250.000.000` it is 900000. */
export class AmountColumn {
  /** The notations that some cell cannot be read without. */
  private readonly proven = new Set<Notation>();

  /** Call it for every cell before the first `read`. */
  learn(cell: string): void {
    const [only, other] = readingsOf(cell);
    if (only && !other) this.proven.add(only.notation);
  }

  /** Every number that the cell could mean: none for `a lot`, and two where the column does not settle it. */
  read(cell: string): number[] {
    const readings = readingsOf(cell);
    // Three decimals are too unlikely in money for other cells to prove them.
    const settled = readings.find(({ notation, isGrouped }) => isGrouped && this.proven.has(notation));
    if (settled && this.proven.size === 1) return [settled.value];
    return [...new Set(readings.map(({ value }) => value))];
  }
}

function readingsOf(cell: string): { value: number; notation: Notation; isGrouped: boolean }[] {
  const text = cell.replace(FULL_WIDTH, (character) => character.normalize('NFKC'));
  const digits = text.replace(CURRENCY, '').trim();
  const readings = NOTATIONS.filter(({ pattern }) => pattern.test(digits)).map((notation) => {
    const plain = digits.replace(notation.grouping, '');
    return { value: Number(plain.replace(',', '.')), notation, isGrouped: plain !== digits };
  });
  // What is written as rupiah has at most two decimals, so `Rp 900.000` is in thousands.
  const grouped = readings.filter(({ isGrouped }) => isGrouped);
  return digits !== text && grouped.length > 0 ? grouped : readings;
}

/** One line of the report. Without a target it is there for scale. */
export interface Row {
  work: string;
  /** The figures that the value comes from. */
  figures: string;
  value?: number;
  unit?: string;
  target?: { atLeast: number } | { atMost: number };
  /** For the chart. */
  bars?: Record<string, number>;
}

export function isMet({ value = NaN, target }: Row): boolean {
  return !target || ('atLeast' in target ? value >= target.atLeast : value <= target.atMost);
}

export function figure(value: number): string {
  return value.toLocaleString(
    'en',
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

export function tableLine(row: Row): string {
  const { work, figures, value, unit = '', target } = row;
  const goal = target && ('atLeast' in target ? `≥ ${target.atLeast}` : `≤ ${target.atMost}`);
  const cells = [
    work,
    figures,
    value === undefined ? '' : `${figure(value)} ${unit}`,
    goal && !isMet(row) ? `${goal}, MISSED` : (goal ?? ''),
  ];
  return `| ${cells.join(' | ')} |`;
}

export const TABLE_HEAD = '| work | measured | result | target |\n| --- | --- | --- | --- |';

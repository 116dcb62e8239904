export type ReadNumber = { value: number; problem?: undefined } | { value?: undefined; problem: string };

const PLAIN = /^(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
/** Thousands that one kind of mark sets apart, and then perhaps a fraction after another kind. */
const GROUPED = /^[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?$/;
/** A thousand in one country, and a fraction in the next. */
const AMBIGUOUS = /^([1-9]\d{0,2})[.,](\d{3})$/;

/** A number as people type it, in any country's way. Text that has two readings gets neither. */
export function readNumber(typed: string): ReadNumber {
  const [, sign = '', text = ''] = /^([+−-]?)(.*)$/s.exec(typed.trim()) ?? [];
  const minus = sign === '' || sign === '+' ? '' : '-';
  const [, whole, rest] = AMBIGUOUS.exec(text) ?? [];
  if (whole) {
    // A fraction is plain once it has more digits than three, or fewer.
    const fraction = rest?.endsWith('0') ? Number(`${whole}.${rest}`) : `${whole}.${rest}0`;
    return { problem: `can be read in two ways: write ${minus}${whole}${rest} or ${minus}${fraction}` };
  }
  const grouped = GROUPED.exec(text);
  if (!grouped && !PLAIN.test(text)) return { problem: 'is not a number' };
  const digits = grouped?.[1] ? text.replaceAll(grouped[1], '') : text;
  const value = Number(minus + digits.replace(',', '.'));
  const isExact = /e/i.test(text) ? Number.isFinite(value) : Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  return isExact ? { value } : { problem: 'has too many digits to be sent exactly' };
}

const DAY = /^\d{4}-\d\d-\d\d$/;
const DATE_TIME =
  /^(\d{4}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?)(?:Z|([+-]\d\d)(?::?(\d\d))?)$/i;

/** The start, in UTC, of a day written as `2030-01-31`. */
export function readDay(text: string): Date | undefined {
  if (!DAY.test(text)) return undefined;
  const date = new Date(text);
  // `Date` would take 30 February for a day in March.
  return date.getUTCDate() === Number(text.slice(8)) ? date : undefined;
}

/** An RFC 3339 date-time. Without an offset, the moment would depend on the server's time zone. */
export function readDateTime(text: string): Date | undefined {
  const [, day = '', time, hours = '+00', minutes = '00'] = DATE_TIME.exec(text) ?? [];
  if (!readDay(day)) return undefined;
  const date = new Date(`${day}T${time}${hours}:${minutes}`);
  return isWritableDate(date) ? date : undefined;
}

/** RFC 3339 has four digits for the year. */
export function isWritableDate(value: unknown): value is Date {
  return value instanceof Date && value.getUTCFullYear() >= 0 && value.getUTCFullYear() <= 9999;
}

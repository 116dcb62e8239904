import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { HttpPlatform } from '../nest/index.js';

/**
 * Fields as an HTTP client would put them into a query: a list as a repeated name, and no null. An object goes in
 * brackets where the app's parser reads those, and elsewhere as JSON, which is how such apps take one.
 */
export function queryString(fields: JsonObject, platform: HttpPlatform): string {
  if (Object.keys(fields).length === 0) return '';
  const query = new URLSearchParams();
  const add = (name: string, value: JsonValue | undefined): void => {
    if (value === null || value === undefined) return;
    if (typeof value !== 'object') return query.append(name, String(value));
    if (Array.isArray(value) && value.every((item) => typeof item !== 'object' || item === null))
      return value.forEach((item) => add(name, item));
    if (!('a' in platform.parseQuery('a[b]=c'))) return query.append(name, JSON.stringify(value));
    for (const [key, inner] of Object.entries(value)) add(`${name}[${key}]`, inner);
  };
  for (const [name, value] of Object.entries(fields)) add(name, value);
  return query.toString();
}

/** Express's parsers drop whatever follows the first thousand values, unless the app has set a limit of its own. */
export function whyTooLong(query: string, platform: HttpPlatform): string | undefined {
  const { length } = query.split('&');
  if (length <= 1000 || 'a' in platform.parseQuery(`${'b=&'.repeat(length - 1)}a=`)) return undefined;
  return `has ${length} values for the query, which is more than the app reads: send fewer at a time`;
}

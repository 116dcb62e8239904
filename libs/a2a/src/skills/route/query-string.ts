import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { HttpPlatform } from '../nest/index.js';

/**
 * Fields as an HTTP client would put them into a query: a list as a repeated name, and no null. An object goes in
 * brackets where the app's parser reads those, and elsewhere as JSON, which is how such apps take one.
 */
export function queryString(fields: JsonObject, platform: HttpPlatform): string {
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

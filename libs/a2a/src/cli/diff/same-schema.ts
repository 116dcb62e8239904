import { isDeepStrictEqual } from 'node:util';
import { schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from '@cfworker/json-schema';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import { mapOf, type SchemaDocument } from '../schema-document.js';

/** Keywords that say nothing about a value. */
export const WITHOUT_EFFECT = new Set(
  '$schema $id $anchor $comment $defs definitions title description examples deprecated'.split(' '),
);

/** Whether two schemas say the same, apart from their wording and the names of their definitions. */
export function sameSchema(left: SchemaDocument, a: JsonValue, right: SchemaDocument, b: JsonValue): boolean {
  // One difference anywhere fails the whole, so a pair that was seen before can be taken as equal.
  const seen = new Map<JsonObject, Set<JsonObject>>();

  const same = (x: JsonValue | undefined, y: JsonValue | undefined): boolean => {
    if (!isJsonObject(x) || !isJsonObject(y)) return x === y;
    if (seen.get(x)?.has(y)) return true;
    seen.set(x, (seen.get(x) ?? new Set<JsonObject>()).add(y));
    return [...new Set([...Object.keys(x), ...Object.keys(y)])].every((keyword) => {
      if (WITHOUT_EFFECT.has(keyword)) return true;
      if (keyword === '$ref') return same(left.target(x), right.target(y));
      return sameKeyword(keyword, x[keyword], y[keyword]);
    });
  };

  const sameKeyword = (keyword: string, x: JsonValue | undefined, y: JsonValue | undefined): boolean => {
    if (Array.isArray(x) && Array.isArray(y) && schemaArrayKeyword[keyword] === true) {
      return x.length === y.length && x.every((item, index) => same(item, y[index]));
    }
    if (isJsonObject(x) && isJsonObject(y) && schemaMapKeyword[keyword] === true) {
      const others = mapOf(y);
      return (
        mapOf(x).size === others.size && [...mapOf(x)].every(([key, item]) => same(item, others.get(key)))
      );
    }
    if (schemaKeyword[keyword] === true) return same(x, y);
    // What a reference in any other keyword points at is not followed, so it may have changed.
    const refers = /^\$(dynamic|recursive)Ref$/.test(keyword) || JSON.stringify(x)?.includes('"$ref"');
    return !refers && isDeepStrictEqual(x, y);
  };

  return same(a, b);
}

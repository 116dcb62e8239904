import { isDeepStrictEqual } from 'node:util';
import { schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from '@cfworker/json-schema';
import { isJsonObject, listOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { literalsOf, mapOf, type SchemaDocument } from '../schema-document.js';
import { ADVISORY, itemsOf } from '../../contracts/json-schema/index.js';

/** JSON's types, with numbers split in two so that no value has more than one. */
const KINDS = ['null', 'boolean', 'integer', 'fraction', 'string', 'array', 'object'] as const;
export type Kind = (typeof KINDS)[number];

const MAX_BRANCHES = 256;

export class TooComplex extends Error {}

/** One way to satisfy a schema: all of `parts` at once, with `$ref`, `allOf` and one option of each union followed. */
export class Branch {
  constructor(
    readonly document: SchemaDocument,
    readonly parts: JsonObject[],
  ) {}

  /** Every value that the parts give a keyword. */
  all(keyword: string): JsonValue[] {
    return this.parts.map((part) => part[keyword]).filter((value) => value !== undefined);
  }

  numbers(keyword: string): number[] {
    return this.all(keyword).filter((value) => typeof value === 'number');
  }

  kinds(): Kind[] {
    const literals = this.literals();
    return KINDS.filter(
      (kind) =>
        this.all('type').every((types) => [types].flat().some((type) => hasType(kind, type))) &&
        (literals?.some((value) => kindOf(value) === kind) ?? true),
    );
  }

  /** The only values allowed, if they are listed. */
  literals(): JsonValue[] | undefined {
    return this.parts
      .map(literalsOf)
      .find(Boolean)
      ?.filter((value) => this.accepts(value));
  }

  accepts(value: JsonValue): boolean {
    return this.parts.every((part) => this.document.accepts(part, value));
  }

  required(): string[] {
    return this.all('required')
      .flatMap(listOf)
      .filter((name) => typeof name === 'string');
  }

  declared(): Set<string> {
    return new Set([...this.all('properties').flatMap((map) => [...mapOf(map).keys()]), ...this.required()]);
  }

  /** The schemas that a property of this name must satisfy. */
  property(name: string): JsonValue[] {
    return this.parts.flatMap(({ properties, patternProperties, additionalProperties }) => {
      const own = [
        ...[...mapOf(properties)].filter(([key]) => key === name),
        ...[...mapOf(patternProperties)].filter(([pattern]) => new RegExp(pattern, 'u').test(name)),
      ];
      return own.length > 0 ? own.map(([, schema]) => schema) : [additionalProperties ?? true];
    });
  }

  /** The schemas that the item at this index must satisfy. */
  item(index: number): JsonValue[] {
    return this.parts.map((part) => {
      const [head, rest = true] = itemsOf(part);
      return head[index] ?? rest;
    });
  }

  tupleLength(): number {
    return Math.max(0, ...this.parts.map((part) => itemsOf(part)[0].length));
  }
}

/** The branches of the values that satisfy all of `schemas`. `oneOf` is read as `anyOf`; see `areDisjoint`. */
export function branchesOf(document: SchemaDocument, schemas: JsonValue[]): Branch[] {
  const every = (list: JsonValue[]): JsonObject[][] => list.map(expand).reduce(product, [[]]);
  const expand = (schema: JsonValue): JsonObject[][] => {
    if (!isJsonObject(schema)) return schema === false ? [] : [[]];
    const unions = [schema.anyOf, schema.oneOf]
      .filter(Array.isArray)
      .map((options) => options.flatMap(expand));
    const onlyRefers = Object.keys(schema).every(
      (keyword) => keyword === '$ref' || WITHOUT_EFFECT.has(keyword),
    );
    return [every([document.target(schema) ?? true, ...listOf(schema.allOf)]), ...unions].reduce(product, [
      onlyRefers ? [] : [schema],
    ]);
  };
  return every(schemas).map((parts) => new Branch(document, [...new Set(parts)]));
}

function product(left: JsonObject[][], right: JsonObject[][]): JsonObject[][] {
  if (left.length * right.length > MAX_BRANCHES) throw new TooComplex();
  return left.flatMap((first) => right.map((second) => [...first, ...second]));
}

/** Whether no value fits both, as shown by their types, their listed values or a discriminating property. */
export function areDisjoint(a: Branch, b: Branch): boolean {
  const shared = a.kinds().filter((kind) => b.kinds().includes(kind));
  if (shared.length === 0 || a.literals()?.every((value) => !b.accepts(value))) return true;
  return shared.every((kind) => kind === 'object') && areTaggedApart(a, b);
}

export function areTaggedApart(a: Branch, b: Branch): boolean {
  return a.required().some((name) => {
    const others = branchesOf(b.document, b.property(name));
    return branchesOf(a.document, a.property(name)).every((tag) =>
      tag.literals()?.every((value) => !others.some((other) => other.accepts(value))),
    );
  });
}

export function kindOf(value: JsonValue): Kind {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'fraction';
  return typeof value as 'boolean' | 'string' | 'object';
}

function hasType(kind: Kind, type: JsonValue): boolean {
  return type === 'number' ? kind === 'integer' || kind === 'fraction' : type === kind;
}

/** Keywords that say nothing about a value. */
const WITHOUT_EFFECT = new Set(
  '$schema $id $anchor $comment $defs definitions title description examples deprecated'.split(' '),
);

/** How the sentences begin in which class-validator's rules and Zod's formats are published, where no keyword says them. */
const RULE_IN_WORDS = /^(?:Must|Format:|Should not|Is not|Each value in \S+|\S+'s byte length) /;

/** The rules that a description ends with, such as "Must be an IBAN.". They are enforced, unlike the rest of it. */
export function rulesInWords(description: JsonValue | undefined): string[] {
  const sentences = typeof description === 'string' ? description.split(/(?<=[.!?]) (?=\p{Lu})/u) : [];
  return sentences.slice(sentences.findLastIndex((sentence) => !RULE_IN_WORDS.test(sentence)) + 1);
}

/** Whether two schemas say the same, apart from their wording and the names of their definitions. */
export function sameSchema(left: SchemaDocument, a: JsonValue, right: SchemaDocument, b: JsonValue): boolean {
  // One difference anywhere fails the whole, so a pair that was seen before can be taken as equal.
  const seen = new Map<JsonObject, Set<JsonObject>>();

  const same = (x: JsonValue | undefined, y: JsonValue | undefined): boolean => {
    if (!isJsonObject(x) || !isJsonObject(y)) return x === y;
    if (seen.get(x)?.has(y)) return true;
    seen.set(x, (seen.get(x) ?? new Set<JsonObject>()).add(y));
    return [...new Set([...Object.keys(x), ...Object.keys(y)])].every((keyword) => {
      if (keyword === 'description')
        return isDeepStrictEqual(rulesInWords(x[keyword]), rulesInWords(y[keyword]));
      if (keyword === '$comment') return (x[keyword] === ADVISORY) === (y[keyword] === ADVISORY);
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

import { stringify } from 'safe-stable-stringify';
import { isJsonObject, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { resolveRef } from './keywords.js';

/** The name of any key of a map. */
const ANY = '*';

const roots = new WeakMap<JsonObject, Place>();

/**
 * What a value relies on in its schema: the paths of its declared fields, such as `lines.cents`, and for each field that
 * it lacks the default, as `lines.cents = 50`. Those that have none are `unset`. A list's items share their list's path.
 */
export function fieldPathsOf(
  schema: JsonObject,
  json: JsonValue,
): Record<'named' | 'defaults' | 'unset', string[]> {
  const root = roots.get(schema) ?? new Place(schema, [schema], '');
  roots.set(schema, root);
  const [present, absent] = [new Set<Place>(), new Set<Place>()];
  const walk = (field: Place, value: JsonValue | undefined): void => {
    if (typeof value !== 'object' || value === null) return;
    const { inner } = field;
    if (inner.size === 0) return;
    if (Array.isArray(value)) return value.forEach((item) => walk(field, item));
    for (const name in value) {
      const own = inner.get(name) ?? inner.get(ANY);
      if (own) present.add(own);
      if (own) walk(own, value[name]);
    }
    for (const [name, own] of inner) {
      if (name === ANY || Object.hasOwn(value, name) || absent.has(own)) continue;
      absent.add(own);
      // An object that is a default may get defaults of its own.
      for (const given of own.defaults) if (isJsonObject(given)) walk(own, {});
    }
  };
  walk(root, json);
  return {
    named: Array.from(present, ({ path }) => path),
    unset: [...absent].flatMap(({ path, defaults }) => (defaults.length === 0 ? path : [])),
    defaults: [...absent].flatMap(({ path, defaults }) =>
      defaults.map((one) => `${path} = ${stringify(one)}`),
    ),
  };
}

/** One place in a schema, with all that may describe it: the branches of its unions, and the items of its lists. */
class Place {
  readonly defaults: JsonValue[];
  private readonly objects: JsonObject[];
  private known: Map<string, Place> | undefined;

  constructor(
    private readonly root: JsonObject,
    given: (JsonValue | undefined)[],
    readonly path: string,
    private readonly outer?: Place,
  ) {
    const nodes = new Set(given.filter(isJsonObject));
    for (const { $ref, allOf, anyOf, oneOf, items, prefixItems } of nodes)
      for (const one of [resolveRef(root, $ref), allOf, anyOf, oneOf, items, prefixItems].flat())
        if (isJsonObject(one)) nodes.add(one);
    this.defaults = [...nodes].flatMap((node) => (node.default === undefined ? [] : [node.default]));
    this.objects = [...nodes].filter((node) => node.properties || isJsonObject(node.additionalProperties));
  }

  /** A type within itself has the paths of its outermost place, so that input cannot make ever more of them. */
  get inner(): Map<string, Place> {
    if (this.known) return this.known;
    const { objects } = this;
    const isSame = (other: Place): boolean =>
      other.objects.length === objects.length && objects.every((one) => other.objects.includes(one));
    let { outer } = this;
    while (outer && !isSame(outer)) outer = outer.outer;
    return (this.known = outer?.inner ?? this.declared());
  }

  private declared(): Map<string, Place> {
    const all = this.objects.map(({ properties, additionalProperties: others }): JsonObject => ({
      ...(Object.keys(objectOf(others)).length > 0 && { [ANY]: others }),
      ...objectOf(properties),
    }));
    const fieldOf = (name: string): Place =>
      new Place(
        this.root,
        all.map((one) => one[name]),
        this.path ? `${this.path}.${name}` : name,
        this,
      );
    return new Map([...new Set(all.flatMap(Object.keys))].map((name) => [name, fieldOf(name)]));
  }
}

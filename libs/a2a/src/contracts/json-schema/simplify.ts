import { listOf, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { both, resolveRef } from './keywords.js';

/** One level of a JSON Schema, with no reference and no union left in it. */
export interface PlainSchema {
  /** `type` is one name, or absent where the value may be of several kinds. */
  schema: JsonObject;
  isNullable: boolean;
  /** The branches, but for `null`, of the union that it stands for. */
  forms?: JsonObject[];
  /** The references that were followed to get here. */
  followed: string[];
}

/** Another agent's schema can be made to grow without end when its references are put in place. */
const MAX_STEPS = 5000;

/** Simplifies the parts of one document. What it gives accepts all that the original does, and may accept more. */
export class SchemaSimplifier {
  private steps = 0;

  constructor(private readonly root: JsonObject) {}

  simplify(given: JsonValue | undefined, followed: string[]): PlainSchema {
    if (++this.steps > MAX_STEPS) return { schema: {}, isNullable: false, followed };
    const { $ref, allOf, anyOf, oneOf, ...own } = objectOf(given);
    const parts = listOf(allOf).map((part) => this.simplify(part, followed));
    if (typeof $ref === 'string') {
      if (followed.includes($ref)) return { schema: { ...own, $ref }, isNullable: false, followed };
      parts.push(this.simplify(resolveRef(this.root, $ref), [...followed, $ref]));
    }
    const branches = listOf(anyOf ?? oneOf).map((branch) => this.simplify(branch, followed));
    if (branches.length > 0) parts.push(unite(branches));
    parts.push(withOneType(own, followed));
    return parts.reduce(intersect);
  }
}

/** The top level of a schema within `root`. */
export function simplified(given: JsonValue | undefined, root: JsonObject): PlainSchema {
  return new SchemaSimplifier(root).simplify(given, ['#']);
}

/** An object's properties. Of a union's forms, a property is required where all of them require it. */
export function propertiesOf(
  given: JsonValue | undefined,
  root: JsonObject,
): [name: string, schema: JsonObject, isRequired: boolean][] {
  const { schema, forms = [] } = simplified(given, root);
  const properties = { ...joinProperties(forms, either), ...objectOf(schema.properties) };
  const required = listOf(schema.required);
  return Object.entries(properties).map(([name, one]) => [name, objectOf(one), required.includes(name)]);
}

/** The top-level properties that a schema declares, or its items' if it is a list's. */
export function declaredKeys(root: JsonObject): { list: boolean; keys: string[]; required: string[] } {
  const isList = ({ type, items }: JsonObject): boolean => type === 'array' || items !== undefined;
  const { schema, forms = [schema] } = simplified(root, root);
  const lists = isList(schema) ? [schema] : forms;
  const list = lists.every(isList);
  const properties = propertiesOf(list ? { anyOf: lists.map(({ items = {} }) => items) } : root, root);
  const required = properties.flatMap(([name, , isRequired]) => (isRequired ? name : []));
  return { list, keys: properties.map(([name]) => name), required };
}

function withOneType({ const: only, type, ...schema }: JsonObject, followed: string[]): PlainSchema {
  const values = only === undefined ? schema.enum : [only];
  const implied = schema.properties ? 'object' : [];
  const types = new Set(
    Array.isArray(values)
      ? values.map((value) => (value === null ? 'null' : typeof value))
      : [type ?? implied].flat(),
  );
  const isNullable = types.delete('null');
  if (Array.isArray(values)) schema.enum = values.filter((value) => value !== null);
  if (types.size === 0 && isNullable) schema.type = 'null';
  else if (types.size === 1) schema.type = [...types][0] ?? null;
  else if (types.size > 1) schema.anyOf = [...types].map((each) => ({ type: each }));
  return { schema, isNullable, followed };
}

function intersect(a: PlainSchema, b: PlainSchema): PlainSchema {
  const schema = { ...a.schema, ...b.schema };
  if (a.schema.properties && b.schema.properties)
    schema.properties = joinProperties([a.schema, b.schema], (all) => all.reduce(both));
  if (a.schema.required) schema.required = [...listOf(a.schema.required), ...listOf(b.schema.required)];
  const typed = [a, b].filter((part) => part.schema.type ?? part.schema.anyOf);
  return {
    schema,
    isNullable: typed.length > 0 && typed.every(({ isNullable }) => isNullable),
    forms: a.forms ?? b.forms,
    followed: [...new Set([...a.followed, ...b.followed])],
  };
}

/** Branches of one type become one schema: for objects, with the fields of them all. */
function unite(branches: PlainSchema[]): PlainSchema {
  const isNullable = branches.some((branch) => branch.isNullable);
  const followed = [...new Set(branches.flatMap((branch) => branch.followed))];
  const real = branches.filter(({ schema }) => schema.type !== 'null');
  const schemas = real.map(({ schema }) => schema);
  const [first = { type: 'null' }] = schemas;
  const { type } = first;
  const united = (schema: JsonObject): PlainSchema => ({ schema, isNullable, forms: schemas, followed });

  if (real.length <= 1) return { ...united(first), forms: real[0] && (real[0].forms ?? schemas) };
  if (!type || type === 'array' || schemas.some((schema) => schema.type !== type))
    return united({ anyOf: schemas });
  if (type !== 'object') {
    const isListed = schemas.every((schema) => schema.enum);
    return united(
      isListed ? { type, enum: [...new Set(schemas.flatMap((schema) => listOf(schema.enum)))] } : { type },
    );
  }
  if (schemas.some((schema) => !schema.properties)) return united({ anyOf: schemas });
  const required = listOf(first.required).filter((key) =>
    schemas.every((schema) => listOf(schema.required).includes(key)),
  );
  const isClosed = schemas.every((schema) => schema.additionalProperties === false);
  const properties = joinProperties(schemas, either);
  return united({ type, properties, required, ...(isClosed && { additionalProperties: false }) });
}

function joinProperties(schemas: JsonObject[], join: (all: JsonObject[]) => JsonObject): JsonObject {
  const joined = new Map<string, JsonObject[]>();
  for (const [key, property] of schemas.flatMap(({ properties }) => Object.entries(objectOf(properties))))
    joined.set(key, [...(joined.get(key) ?? []), objectOf(property)]);
  return Object.fromEntries([...joined].map(([key, all]) => [key, join(all)]));
}

function either(all: JsonObject[]): JsonObject {
  const distinct = [...new Map(all.map((one) => [JSON.stringify(one), one])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : distinct[0]!;
}

import { compile, type JSONSchema } from 'json-schema-to-typescript';
import { isJsonObject, listOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { literalsOf, mapOf, type SchemaDocument } from '../schema-document.js';
import { itemsOf } from '../../contracts/json-schema/index.js';
import { commentText, typeLiteral, type Names } from './source-text.js';

/** Longer tuples are typed as arrays, since each optional item adds a member to a union. */
const MAX_TUPLE = 20;

/** Declares `name` as the type of a schema, and a further type for each schema that it refers to. */
export async function declareTypes(document: SchemaDocument, name: string, names: Names): Promise<string> {
  const named = new Map<JsonValue, string>([[document.root, name]]);
  const shapes = new Shapes((schema) => {
    const target = document.target(schema);
    if (target === undefined) return undefined;
    const hint = typeof schema.$ref === 'string' ? schema.$ref.split('/').at(-1) : '';
    if (!named.has(target)) named.set(target, names.type(`${name} ${hint}`));
    return named.get(target);
  });
  let source = '';
  // The map grows while this loop runs.
  for (const [schema, typeName] of named) {
    source += await compile(shapes.of(schema), typeName, {
      bannerComment: '',
      $refOptions: { resolve: { external: false, file: false, http: false } },
    });
    source += '\n';
  }
  return source;
}

/**
 * Rebuilds a schema from the keywords that decide a type. json-schema-to-typescript pastes `tsType` into its
 * output, names types after titles and follows any `$ref`, so it only ever sees keywords written here.
 */
class Shapes {
  constructor(private readonly referencedName: (schema: JsonObject) => string | undefined) {}

  of(schema: JsonValue | undefined): JSONSchema {
    if (!isJsonObject(schema)) return { tsType: schema === false ? 'never' : 'unknown' };
    const reference = this.referencedName(schema);
    const parts = [
      ...(reference ? [{ tsType: reference }] : []),
      this.own(schema),
      ...[schema.anyOf, schema.oneOf].filter(Array.isArray).map((options) => union(this.all(options))),
      ...this.all(schema.allOf),
    ].filter(({ tsType }) => tsType !== 'unknown');
    const shape = parts.length > 1 ? { allOf: parts } : (parts[0] ?? { tsType: 'unknown' });
    const { description } = schema;
    return typeof description === 'string' ? { ...shape, description: commentText(description) } : shape;
  }

  private all(schemas: JsonValue | undefined): JSONSchema[] {
    return listOf(schemas).map((schema) => this.of(schema));
  }

  private own(schema: JsonObject): JSONSchema {
    const literals = literalsOf(schema);
    if (literals) return { tsType: `(${literals.map(typeLiteral).join(' | ') || 'never'})` };
    const implied = schema.properties ? 'object' : schema.items || schema.prefixItems ? 'array' : 'any';
    return union([schema.type ?? implied].flat().map((type) => this.typed(schema, type)));
  }

  private typed(schema: JsonObject, type: JsonValue): JSONSchema {
    switch (type) {
      case 'object':
        return this.object(schema);
      case 'array':
        return this.array(schema);
      case 'string':
      case 'number':
      case 'integer':
      case 'boolean':
      case 'null':
        return { type };
      default:
        return { tsType: 'unknown' };
    }
  }

  private object(schema: JsonObject): JSONSchema {
    const properties = [...mapOf(schema.properties)].map(([key, value]) => [key, this.of(value)] as const);
    // With no word on other properties, a closed type catches a misspelt one.
    const others = schema.additionalProperties ?? properties.length === 0;
    const rest = [...mapOf(schema.patternProperties).values(), ...(others === false ? [] : [others])];
    return {
      type: 'object',
      properties: Object.fromEntries(properties),
      required: listOf(schema.required).filter((key) => typeof key === 'string'),
      additionalProperties: rest.length > 0 && union(this.all(rest)),
    };
  }

  /** The library knows tuples only as drafts before 2020-12 wrote them. */
  private array(schema: JsonObject): JSONSchema {
    const { minItems, maxItems } = schema;
    const [head, rest] = itemsOf(schema);
    if (head.length > MAX_TUPLE) return { type: 'array', items: this.of(true) };
    if (head.length === 0) return { type: 'array', items: this.of(rest) };
    const closed = rest === false || (typeof maxItems === 'number' && maxItems <= head.length);
    return {
      type: 'array',
      items: this.all(head),
      minItems: typeof minItems === 'number' ? Math.max(0, Math.min(Math.ceil(minItems), head.length)) : 0,
      additionalItems: !closed && this.of(rest),
    };
  }
}

function union(options: JSONSchema[]): JSONSchema {
  if (options.some(({ tsType }) => tsType === 'unknown')) return { tsType: 'unknown' };
  return options.length > 1 ? { anyOf: options } : (options[0] ?? { tsType: 'never' });
}

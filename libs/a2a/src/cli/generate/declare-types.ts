import { itemsOf } from '../../contracts/json-schema/index.js';
import { isJsonObject, listOf, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { literalsOf, type SchemaDocument } from '../schema-document.js';
import { block, docComment, typeLiteral, type Names } from './source-text.js';

const SCALARS: JsonValue[] = ['string', 'number', 'boolean', 'null'];

/** Declares `name` as the type of a schema, and a further type for each schema that it refers to. */
export function declareTypes(document: SchemaDocument, name: string, names: Names): string {
  const named = new Map<JsonValue, string>([[document.root, name]]);

  function typeOf(schema: JsonValue | undefined): string {
    if (!isJsonObject(schema)) return schema === false ? 'never' : 'unknown';
    const unions = [schema.anyOf, schema.oneOf].filter(Array.isArray).map((each) => union(each.map(typeOf)));
    const parts = [referenceOf(schema), ownTypeOf(schema), ...unions, ...listOf(schema.allOf).map(typeOf)];
    const telling = parts.filter((part) => part !== 'unknown');
    return telling.length > 1 ? telling.map(operand).join(' & ') : (telling[0] ?? 'unknown');
  }

  function referenceOf(schema: JsonObject): string {
    const target = document.target(schema);
    if (target === undefined) return 'unknown';
    const hint = (schema.$ref as string).split('/').at(-1);
    if (!named.has(target)) named.set(target, names.type(`${name} ${hint}`));
    return named.get(target)!;
  }

  function ownTypeOf(schema: JsonObject): string {
    const implied = schema.properties ? 'object' : schema.items || schema.prefixItems ? 'array' : 'any';
    const typed = (type: JsonValue): string => {
      if (type === 'object') return objectType(schema);
      if (type === 'array') return arrayType(schema);
      return type === 'integer' ? 'number' : SCALARS.includes(type) ? (type as string) : 'unknown';
    };
    return union(literalsOf(schema)?.map(typeLiteral) ?? [schema.type ?? implied].flat().map(typed));
  }

  function objectType({ properties, required, patternProperties, additionalProperties }: JsonObject): string {
    const members = Object.entries(objectOf(properties)).map(([key, schema]) => {
      const label = /^[a-z_$][\w$]*$/i.test(key) ? key : typeLiteral(key);
      const [type, mark] = [typeOf(schema), listOf(required).includes(key) ? '' : '?'];
      return { type, line: `${docComment(objectOf(schema).description)}${label}${mark}: ${type};`, mark };
    });
    const lines = members.map(({ line }) => line);
    // With no word on other properties, a closed type catches a misspelt one.
    const others = additionalProperties ?? members.length === 0;
    const rest = [...Object.values(objectOf(patternProperties)), ...(others === false ? [] : [others])];
    // TypeScript holds the named properties to an index signature too.
    const own = members.flatMap(({ type, mark }) => (mark ? [type, 'undefined'] : type));
    if (rest.length > 0) lines.push(`[k: string]: ${union([...rest.map(typeOf), ...own])};`);
    return block(lines);
  }

  function arrayType(schema: JsonObject): string {
    const { minItems = 0, maxItems = Infinity } = schema as Record<string, number>;
    const [head, rest] = itemsOf(schema);
    const list = `${operand(typeOf(rest))}[]`;
    if (head.length === 0) return list;
    const places = head.map((item, at) => (at < minItems ? typeOf(item) : `${operand(typeOf(item))}?`));
    const isClosed = rest === false || maxItems <= head.length;
    return `[${[...places, ...(isClosed ? [] : [`...${list}`])].join(', ')}]`;
  }

  let source = '';
  // The map grows while this loop runs.
  for (const [schema, typeName] of named) {
    const type = typeOf(schema);
    const isInterface = /^\{\n( .*\n)*\}$/.test(type);
    source += docComment(objectOf(schema).description);
    source += isInterface
      ? `export interface ${typeName} ${type}\n\n`
      : `export type ${typeName} = ${type};\n\n`;
  }
  return source;
}

function union(options: string[]): string {
  return options.includes('unknown') ? 'unknown' : [...new Set(options)].join(' | ') || 'never';
}

/** A type that can stand beside `&`, `?` or `[]`. */
function operand(type: string): string {
  return / [|&] /.test(type) ? `(${type})` : type;
}

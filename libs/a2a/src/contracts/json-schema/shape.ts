import { isJsonObject, listOf, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import { clip } from '../values/index.js';
import { resolveRef } from './keywords.js';

const MAX_LENGTH = 4000;
const MAX_DEPTH = 8;
const MAX_NODES = 500;
const MAX_CHOICES = 30;
const MAX_NOTE_LENGTH = 200;

/** A schema in short, for a person or a model that reads only text. One too large loses its deepest levels. */
export function describeShape(schema: JsonObject): string {
  for (let depth = MAX_DEPTH; ; depth--) {
    const { text, notes } = new ShapeWriter(schema, depth).sketch(schema, '', []);
    const whole =
      notes.length === 0
        ? text
        : text.includes('\n')
          ? `// ${notes.join('; ')}\n${text}`
          : `${text}${comment(notes)}`;
    if (whole.length <= MAX_LENGTH || depth === 1) return clip(whole, MAX_LENGTH);
  }
}

interface Sketch {
  text: string;
  /** Limits and descriptions, for a comment. */
  notes: string[];
}

const comment = (notes: string[]): string => (notes.length > 0 ? `  // ${notes.join('; ')}` : '');
const literal = (value: JsonValue): string => clip(JSON.stringify(value), 80);

class ShapeWriter {
  private nodes = 0;

  constructor(
    private readonly root: JsonObject,
    private readonly depth: number,
  ) {}

  sketch(schema: JsonValue | undefined, indent: string, within: JsonObject[]): Sketch {
    if (!isJsonObject(schema)) return { text: schema === false ? 'nothing' : 'any', notes: [] };
    if (within.includes(schema)) {
      const name = typeof schema.title === 'string' ? clip(schema.title, 80) : 'object';
      return { text: `<${name}, as above>`, notes: [] };
    }
    if (++this.nodes > MAX_NODES) return { text: '…', notes: [] };
    const { text, notes } = this.body(schema, indent, [...within, schema]);
    return { text, notes: [...new Set([...notesOf(schema), ...notes])] };
  }

  private body(schema: JsonObject, indent: string, within: JsonObject[]): Sketch {
    const inner = (part: JsonValue | undefined): Sketch => this.sketch(part, indent, within);
    const join = (parts: Sketch[], separator: string): Sketch => ({
      text: [...new Set(parts.map(({ text }) => text))].join(separator),
      notes: parts.flatMap(({ notes }) => notes),
    });
    if (schema.const !== undefined) return { text: literal(schema.const), notes: [] };
    if (Array.isArray(schema.enum)) {
      const more = schema.enum.length > MAX_CHOICES ? [`… ${schema.enum.length - MAX_CHOICES} more`] : [];
      return { text: [...schema.enum.slice(0, MAX_CHOICES).map(literal), ...more].join(' | '), notes: [] };
    }

    const implied = schema.properties ? 'object' : schema.items || schema.prefixItems ? 'array' : [];
    const types = [schema.type ?? implied].flat().filter((type) => typeof type === 'string');
    const branches = listOf(schema.oneOf ?? schema.anyOf);
    const parts: Sketch[] = [];
    if (schema.$ref !== undefined) parts.push(inner(resolveRef(this.root, schema.$ref)));
    if (branches.length > 0) parts.push(join(branches.map(inner), ' | '));
    parts.push(...listOf(schema.allOf).map(inner));
    const notes = parts.flatMap((part) => part.notes);
    const telling = parts.filter(({ text }) => text !== 'any');
    if (types.length > 0 && (telling.length === 0 || schema.properties || schema.items)) {
      telling.unshift(
        join(
          types.map((type) => this.type(type, schema, indent, within)),
          ' | ',
        ),
      );
    }
    const joined = join(telling, ' & ');
    return { text: joined.text || 'any', notes: [...joined.notes, ...notes] };
  }

  private type(type: string, schema: JsonObject, indent: string, within: JsonObject[]): Sketch {
    if (type === 'object') return { text: this.object(schema, indent, within), notes: [] };
    if (type !== 'array') return { text: clip(type, 20), notes: [] };
    const fixed = listOf(schema.prefixItems).map((item) => this.sketch(item, indent, within).text);
    if (fixed.length > 0 && !schema.items) return { text: `[${fixed.join(', ')}]`, notes: [] };
    const item = this.sketch(schema.items, indent, within);
    return {
      text: `[${[...fixed, item.text].join(', ')}, ...]`,
      notes: item.notes.map((note) => `each: ${note}`),
    };
  }

  private object(schema: JsonObject, indent: string, within: JsonObject[]): string {
    const required = listOf(schema.required);
    const members = Object.entries(objectOf(schema.properties)).map(([key, value]): [string, JsonValue] => [
      `${literal(key)}${required.includes(key) ? '' : '?'}`,
      value,
    ]);
    const rest = objectOf(schema.additionalProperties);
    if (Object.keys(rest).length > 0) members.push(['<any key>', rest]);
    if (members.length === 0) return 'object';
    if (indent.length / 2 >= this.depth) return '{ … }';
    const lines = members.map(([label, value], index) => {
      const { text, notes } = this.sketch(value, `${indent}  `, within);
      const [first, ...others] = `${indent}  ${label}: ${text}${index < members.length - 1 ? ',' : ''}`.split(
        '\n',
      );
      return [`${first}${comment(notes)}`, ...others].join('\n');
    });
    return `{\n${lines.join('\n')}\n${indent}}`;
  }
}

function notesOf(schema: JsonObject): string[] {
  // Zod gives every integer the limits of a safe one, which say nothing.
  const limit = (keyword: string): number | undefined => {
    const value = schema[keyword];
    return typeof value === 'number' && Math.abs(value) !== Number.MAX_SAFE_INTEGER ? value : undefined;
  };
  const range = (low: string, high: string, unit: string): string | false => {
    const [min, max] = [limit(low), limit(high)];
    if (min === undefined) return max !== undefined && `at most ${max}${unit}`;
    if (max === undefined) return min === 1 && unit ? 'not empty' : `at least ${min}${unit}`;
    return min === max ? `exactly ${min}${unit}` : `${min} to ${max}${unit}`;
  };
  const worded = (words: string, keyword: string): string | false =>
    limit(keyword) !== undefined && `${words} ${limit(keyword)}`;
  const [example] = listOf(schema.examples);
  return [
    schema.format,
    range('minimum', 'maximum', ''),
    worded('above', 'exclusiveMinimum'),
    worded('below', 'exclusiveMaximum'),
    worded('a multiple of', 'multipleOf'),
    range('minLength', 'maxLength', ' characters'),
    range('minItems', 'maxItems', ' items'),
    schema.uniqueItems === true && 'no repeats',
    typeof schema.pattern === 'string' && !schema.format && `matches /${schema.pattern}/`,
    schema.default !== undefined && `default ${literal(schema.default)}`,
    example !== undefined && `such as ${literal(example)}`,
    schema.description,
  ]
    .filter((note) => typeof note === 'string')
    .map((note) => clip(note.replace(/\s+/g, ' '), MAX_NOTE_LENGTH));
}

import { isSpecType, type ElicitRequestFormParams } from '@modelcontextprotocol/server';
import { isJsonObject, type JsonObject, type JsonValue } from '../../../wire/json.js';

export type FormSchema = ElicitRequestFormParams['requestedSchema'];
type ElicitedField = FormSchema['properties'][string];

/** The fields of a form, which MCP allows to be only strings, numbers, booleans and choices. */
export interface FormFields {
  schema: FormSchema;
  /** The answer, out of what the user filled in. */
  read(content: JsonObject): JsonValue;
}

/** One of several forms that make up an object. */
export interface Section extends FormFields {
  title?: string;
  /** The properties of the answer that it gives. */
  covers: string[];
}

/** All that a form can say of a field. The task checks the answer against the whole schema. */
const FIELD_KEYWORD = /^(type|title|description|default|enum|m(in|ax)(imum|Length|Items))$/;
const FORMATS: unknown[] = ['email', 'uri', 'date', 'date-time'];

/** The one form for an answer of this schema, if one can hold it. */
export function fieldsFor(schema: JsonObject): FormFields | undefined {
  const answer = fieldOf(schema, schema);
  if (!answer) return flatForm(schema, schema);
  return {
    schema: { type: 'object', properties: { answer }, required: ['answer'] },
    read: (content) => content.answer ?? null,
  };
}

/** A form for each required object within the answer, and one for its other fields, if those hold it all. */
export function sectionsFor(schema: JsonObject): Section[] | undefined {
  if (!isJsonObject(schema.properties)) return undefined;
  const required = [schema.required ?? []].flat() as string[];
  const rest = { ...schema.properties };
  const sections = required.flatMap((name): Section[] => {
    const inner = flatForm(simplified(rest[name], schema), schema);
    if (!inner) return [];
    delete rest[name];
    return [{ schema: inner.schema, title: name, covers: [name], read: (content) => ({ [name]: content }) }];
  });
  const covers = Object.keys(rest);
  const others = flatForm(
    { ...schema, properties: rest, required: required.filter((name) => name in rest) },
    schema,
  );
  return others && (covers.length > 0 ? [{ ...others, covers }, ...sections] : sections);
}

function flatForm(
  { properties, required, allOf, anyOf, oneOf }: JsonObject,
  root: JsonObject,
): FormFields | undefined {
  if (!isJsonObject(properties) || allOf || anyOf || oneOf) return undefined;
  const fields = Object.entries(properties).map(([name, value]) => [name, fieldOf(value, root)] as const);
  if (fields.some(([, field]) => !field)) return undefined;
  const schema = { type: 'object', properties: Object.fromEntries(fields), required } as FormSchema;
  return { schema, read: (content) => content };
}

function fieldOf(property: JsonValue | undefined, root: JsonObject): ElicitedField | undefined {
  const schema = simplified(property, root);
  const field = Object.fromEntries(
    Object.entries(schema).filter(([keyword, value]) => FIELD_KEYWORD.test(keyword) && value !== null),
  );
  if (FORMATS.includes(schema.format)) field.format = schema.format!;
  const choices = choicesIn(schema);
  if (choices) Object.assign(field, { type: 'string', oneOf: choices });
  if (schema.type === 'array') {
    const item = simplified(schema.items, root);
    const anyOf = choicesIn(item);
    field.items = anyOf ? { anyOf } : { type: 'string', enum: item.enum ?? null };
  }
  return isSpecType.PrimitiveSchemaDefinition(field) ? field : undefined;
}

/** A union of fixed strings, which is how a schema gives each choice a title. */
function choicesIn({ oneOf, anyOf }: JsonObject): JsonObject[] | undefined {
  const options = alternatives(oneOf ?? anyOf);
  if (options.length === 0 || options.some((option) => typeof option.const !== 'string')) return undefined;
  return options.map((option) => ({ const: option.const!, title: option.title ?? option.const! }));
}

function alternatives(union: JsonValue | undefined): JsonObject[] {
  return [union ?? []].flat().filter((one): one is JsonObject => isJsonObject(one) && one.type !== 'null');
}

/** Without its reference, and without "or null": a user leaves such a field empty. */
function simplified(property: JsonValue | undefined, root: JsonObject): JsonObject {
  if (!isJsonObject(property)) return {};
  const { $ref, anyOf, ...own } = property;
  const options = alternatives(anyOf);
  if (options.length > 1) own.anyOf = options;
  const name = typeof $ref === 'string' ? $ref.replace('#/$defs/', '') : '';
  const defined = isJsonObject(root.$defs) ? root.$defs[name] : undefined;
  // A definition is followed once, so that one which refers to itself ends.
  const base = options.length === 1 ? simplified(options[0], root) : simplified(defined, {});
  const schema = { ...base, ...own };
  if (Array.isArray(schema.enum)) schema.enum = schema.enum.filter((value) => value !== null);
  const types = [schema.type ?? []].flat().filter((type) => type !== 'null');
  if (types.length === 1) schema.type = types[0]!;
  else if (Array.isArray(schema.enum) && schema.enum.every((value) => typeof value === 'string'))
    schema.type = 'string';
  return schema;
}

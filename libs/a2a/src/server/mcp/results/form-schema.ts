import { isSpecType, type ElicitRequestFormParams } from '@modelcontextprotocol/server';
import { isJsonObject, listOf, type JsonObject, type JsonValue } from '../../../wire/json.js';
import { simplified } from '../../../contracts/index.js';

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
    const { schema: object, forms = [] } = simplified(rest[name], schema);
    const inner = forms.length <= 1 && flatForm(object, schema);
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

/** "Or null" is left out: a user leaves such a field empty. */
function fieldOf(property: JsonValue | undefined, root: JsonObject): ElicitedField | undefined {
  const { schema, forms } = simplified(property, root);
  const field = Object.fromEntries(
    Object.entries(schema).filter(([keyword, value]) => FIELD_KEYWORD.test(keyword) && value !== null),
  );
  if (FORMATS.includes(schema.format)) field.format = schema.format!;
  const choices = choicesIn(forms);
  if (choices) {
    field.oneOf = choices;
    delete field.enum;
    // An only choice has lent the field its title.
    if (field.title === choices[0]?.title) delete field.title;
  }
  if (schema.type === 'array') {
    const item = simplified(schema.items, root);
    const anyOf = choicesIn(item.forms);
    field.items = anyOf ? { anyOf } : { type: 'string', enum: item.schema.enum ?? null };
  }
  return isSpecType.PrimitiveSchemaDefinition(field) ? field : undefined;
}

/** A union of fixed strings, which is how a schema gives each choice a title. */
function choicesIn(forms: JsonObject[] | undefined): JsonObject[] | undefined {
  if (!forms?.every((form) => form.type === 'string' && listOf(form.enum).length === 1)) return undefined;
  return forms.flatMap((form) => listOf(form.enum).map((one) => ({ const: one, title: form.title ?? one })));
}

import {
  CLIENT_CAPABILITIES_META_KEY,
  inputRequired,
  isSpecType,
  type ClientCapabilities,
  type ElicitRequestFormParams,
  type InputRequiredResult,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { givenKey, type Question } from '../../tasks/format/index.js';
import { readProblems } from '../../wire/extensions/structured-input.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import { problemInWords, type Problem } from '../../wire/problem.js';
import { readMarker } from '../../wire/question-marker.js';
import { writeState } from './request-state.js';
import type { Standing } from './standing.js';

type FormSchema = ElicitRequestFormParams['requestedSchema'];
type Field = FormSchema['properties'][string];

/** A question as a client can show it. */
interface Form {
  schema: FormSchema;
  /** The answer, out of what the user filled in. */
  read(content: JsonObject): JsonValue;
}

/** All that a form can say of a field. The task checks the answer against the whole schema. */
const FIELD_KEYWORD = /^(type|title|description|default|enum|m(in|ax)(imum|Length|Items))$/;
const FORMATS: unknown[] = ['email', 'uri', 'date', 'date-time'];

/** Only a client of 2026 says with each request what it can do. */
export function canElicit({ mcpReq }: ServerContext): boolean {
  const envelope = mcpReq.envelope as { [CLIENT_CAPABILITIES_META_KEY]?: ClientCapabilities } | undefined;
  const modes = envelope?.[CLIENT_CAPABILITIES_META_KEY]?.elicitation;
  return modes !== undefined && (modes.form !== undefined || modes.url === undefined);
}

/** The result that has the client put the task's open question to its user, if a form can hold it. */
export function elicitation(standing: Standing, toolName: string): InputRequiredResult | undefined {
  const { question } = standing;
  const form = question && formOf(question);
  if (!form) return undefined;
  const said = question.prompt.map(({ text, data, url }) => text ?? url ?? JSON.stringify(data, null, 2));
  const message = [...said, ...problemsOf(standing).map((problem) => `- ${problemInWords(problem)}`)].join(
    '\n',
  );
  return inputRequired({
    inputRequests: { [keyOf(question)]: inputRequired.elicit({ message, requestedSchema: form.schema }) },
    requestState: writeState(standing, question.id, toolName),
  });
}

export function keyOf({ key, id }: Question): string {
  return givenKey(key) || id;
}

/** What was wrong with the task's last message. */
export function problemsOf({ task: { status } }: Standing): Problem[] {
  return readMarker(status.message).problems ?? readProblems(status.message?.parts ?? []);
}

export function formOf({
  kind,
  answeredBy,
  prompt,
  schema = { type: 'string' },
}: Question): Form | undefined {
  // Nobody should decide without the file that came with the question, and a form cannot show one.
  if ((kind !== 'ask' && kind !== 'confirm') || answeredBy === 'app' || prompt.some(({ raw }) => raw))
    return undefined;
  const answer = fieldOf(schema, schema);
  if (answer) {
    return {
      schema: { type: 'object', properties: { answer }, required: ['answer'] },
      read: (content) => content.answer ?? null,
    };
  }
  const { properties, required, allOf, anyOf, oneOf } = schema;
  if (!isJsonObject(properties) || allOf || anyOf || oneOf) return undefined;
  const fields = Object.entries(properties).map(([name, value]) => [name, fieldOf(value, schema)] as const);
  if (fields.some(([, field]) => !field)) return undefined;
  const form = { type: 'object', properties: Object.fromEntries(fields), required } as FormSchema;
  return { schema: form, read: (content) => content };
}

function fieldOf(property: JsonValue | undefined, root: JsonObject): Field | undefined {
  const schema = plainly(property, root);
  const field = Object.fromEntries(
    Object.entries(schema).filter(([keyword, value]) => FIELD_KEYWORD.test(keyword) && value !== null),
  );
  if (FORMATS.includes(schema.format)) field.format = schema.format!;
  const choices = choicesIn(schema);
  if (choices) Object.assign(field, { type: 'string', oneOf: choices });
  if (schema.type === 'array') {
    const item = plainly(schema.items, root);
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
function plainly(property: JsonValue | undefined, root: JsonObject): JsonObject {
  if (!isJsonObject(property)) return {};
  const { $ref, anyOf, ...own } = property;
  const options = alternatives(anyOf);
  if (options.length > 1) own.anyOf = options;
  const name = typeof $ref === 'string' ? $ref.replace('#/$defs/', '') : '';
  const defined = isJsonObject(root.$defs) ? root.$defs[name] : undefined;
  // A definition is followed once, so that one which refers to itself ends.
  const base = options.length === 1 ? plainly(options[0], root) : plainly(defined, {});
  const schema = { ...base, ...own };
  if (Array.isArray(schema.enum)) schema.enum = schema.enum.filter((value) => value !== null);
  const types = [schema.type ?? []].flat().filter((type) => type !== 'null');
  if (types.length === 1) schema.type = types[0]!;
  else if (Array.isArray(schema.enum) && schema.enum.every((value) => typeof value === 'string'))
    schema.type = 'string';
  return schema;
}

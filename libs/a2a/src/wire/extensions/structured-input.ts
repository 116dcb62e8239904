import type { AgentExtension } from '../card.js';
import { isJsonObject, listOf, objectOf, type JsonObject, type JsonValue } from '../json.js';
import type { Problem } from '../problem.js';
import type { Part } from '../types.js';

/** The draft extension that gives questions, their answers and validation errors a form. */
export const STRUCTURED_INPUT =
  'https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1';

export const STRUCTURED_INPUT_DECLARATION: AgentExtension = {
  uri: STRUCTURED_INPUT,
  description: 'Questions come with the JSON Schema of their answer.',
  params: { jsonschema_draft: '2020-12' },
};

/** What a question wants back. */
export interface InputRequest {
  id?: string;
  schema: JsonObject;
  /** Only an answer that a person gave counts. */
  fromPerson?: boolean;
  /** `answer_from` as it came, which may be a reserved value. */
  answerFrom?: string;
  /** The agent that first asked, when the question is passed up. */
  askedBy?: string;
}

export interface StructuredAnswer {
  data: JsonValue;
  /** The id of the question that this answers. */
  id?: string;
  fromPerson?: boolean;
  /** `answered_by` as it came: `person`, `policy` or `agent`. */
  answeredBy?: string;
}

export function inputRequestPart({ id, schema, fromPerson, answerFrom, askedBy }: InputRequest): Part {
  const tag: JsonObject = { type: 'input_schema' };
  if (id) tag.id = id;
  if (answerFrom ?? fromPerson) tag.answer_from = answerFrom ?? 'person';
  if (askedBy) tag.asked_by = askedBy;
  return { data: schema, mediaType: 'application/schema+json', metadata: { [STRUCTURED_INPUT]: tag } };
}

export function readInputRequest(parts: readonly Part[]): InputRequest | undefined {
  const [found] = tagged(parts, 'input_schema');
  if (!found || !isJsonObject(found.data)) return undefined;
  const { id, answer_from, asked_by } = found.tag;
  // The extension reserves other values of `answer_from`, and forbids answering those automatically too.
  return {
    schema: found.data,
    id: text(id),
    fromPerson: answer_from != null,
    answerFrom: text(answer_from),
    askedBy: text(asked_by),
  };
}

/** The problems in JSON Schema's "basic" output format. Validators other than the schema report here too, so no keyword is named. */
export function problemsPart(problems: readonly Problem[]): Part {
  const errors = problems.map(({ pointer, message }) => ({
    keywordLocation: '',
    instanceLocation: pointer,
    error: message,
  }));
  return {
    data: { valid: false, errors },
    mediaType: 'application/json',
    metadata: { [STRUCTURED_INPUT]: { type: 'validation_error' } },
  };
}

export function readProblems(parts: readonly Part[]): Problem[] {
  const [found] = tagged(parts, 'validation_error');
  const errors = listOf(objectOf(found?.data).errors).filter(isJsonObject);
  return errors.map((entry) => ({
    pointer: text(entry.instanceLocation) ?? '',
    message: text(entry.error) ?? 'is not valid',
  }));
}

export function answerPart({ data, id, fromPerson, answeredBy }: StructuredAnswer): Part {
  const tag: JsonObject = { type: 'structured_input' };
  if (id) tag.id = id;
  if (answeredBy ?? fromPerson) tag.answered_by = answeredBy ?? 'person';
  return { data, mediaType: 'application/json', metadata: { [STRUCTURED_INPUT]: tag } };
}

export function readAnswers(parts: readonly Part[]): StructuredAnswer[] {
  return tagged(parts, 'structured_input').map(({ data, tag }) => ({
    data,
    id: tag.id == null ? undefined : (text(tag.id) ?? JSON.stringify(tag.id)),
    fromPerson: tag.answered_by === 'person',
    answeredBy: text(tag.answered_by),
  }));
}

/** Whether the part belongs to the form of a question, as opposed to what the question says. */
export function isFormPart(part: Part): boolean {
  return part.metadata?.[STRUCTURED_INPUT] !== undefined;
}

function tagged(parts: readonly Part[], type: string): { data: JsonValue; tag: JsonObject }[] {
  return parts.flatMap(({ data, metadata }) => {
    const tag = metadata?.[STRUCTURED_INPUT];
    return data !== undefined && isJsonObject(tag) && tag.type === type ? [{ data, tag }] : [];
  });
}

function text(value: JsonValue | undefined): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

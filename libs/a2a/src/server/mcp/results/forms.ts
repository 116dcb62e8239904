import { inputRequired, inputResponse, type InputRequests } from '@modelcontextprotocol/server';
import { digest, givenKey, type Question } from '../../../tasks/format/index.js';
import { secretNamesOf } from '../../../tasks/secrets/index.js';
import { answerPart, readAnswers } from '../../../wire/extensions/structured-input.js';
import { isJsonObject, parsedIfJson, pointerKeys, type JsonObject } from '../../../wire/json.js';
import { problemInWords, type Problem } from '../../../wire/problem.js';
import type { Part } from '../../../wire/types.js';
import { fieldsFor, sectionsFor, type FormFields, type Section } from './form-schema.js';
import { problemsOf, type Snapshot } from './snapshot.js';

/** A question, or a part of one, as a client puts it to its user. */
export interface Form extends FormFields {
  key: string;
  message: string;
  /** What the question's other forms have given already. */
  given?: JsonObject;
}

const TEXT = { type: 'string' };

/** Nobody should decide without the file that came with a question, and a form cannot show one. */
export function hasFile(question: Question | undefined): boolean {
  return question?.prompt.some(({ raw }) => raw) ?? false;
}

/** The form with which a call asks, if one holds the open question. Any other question goes to the model. */
export function formsInCall(snapshot: Snapshot): Form[] {
  const { question } = snapshot;
  if (
    !isForUser(question) ||
    (question.kind !== 'ask' && question.kind !== 'confirm' && !question.forSecrets)
  )
    return [];
  const fields = fieldsFor(question.schema ?? TEXT);
  const key = givenKey(question.key) || question.id;
  return fields ? [{ ...fields, key, message: messageOf(question, problemsOf(snapshot)) }] : [];
}

/**
 * The forms with which a task handle asks. It has no way to reach the model, so an answer that is too deep for one
 * form takes several, or is written as JSON. A client shows each key once, so a refused answer brings a new one.
 */
export function formsInTask(snapshot: Snapshot): Form[] {
  const { question, history } = snapshot;
  if (!isForUser(question)) return [];
  const { kind, schema = TEXT } = question;
  const form = (fields: FormFields, ...lines: string[]): Form[] => {
    const message = messageOf(question, problemsOf(snapshot), ...lines);
    return [{ ...fields, key: `${question.id}.${history.length}`, message }];
  };
  if (kind === 'auth')
    return form(
      { schema: { type: 'object', properties: {} }, read: () => 'done' },
      'Accept once you have logged in.',
    );
  const fields = fieldsFor(schema);
  if (fields) return form(fields);
  // The history would not keep the secrets of the forms that came first.
  const sections = secretNamesOf(schema).length === 0 && sectionsFor(schema);
  if (sections) return openSections(snapshot, question, sections);
  const read = ({ answer = null }: JsonObject) => parsedIfJson(answer);
  return form({ ...fieldsFor(TEXT)!, read }, `Answer with JSON of this schema: ${JSON.stringify(schema)}`);
}

/**
 * A client may answer some forms before the others. The task refuses that answer as incomplete, but keeps it in its
 * history. So any process can tell which forms are still open, and add their answers to it.
 */
function openSections(snapshot: Snapshot, question: Question, sections: Section[]): Form[] {
  const answers = snapshot.history
    .flatMap(({ parts }) => readAnswers(parts))
    .flatMap(({ id, fromPerson, data }) =>
      id === question.id && fromPerson && isJsonObject(data) ? [data] : [],
    );
  const last = answers.at(-1) ?? {};
  const problems = problemsOf(snapshot);
  const isAbout = ({ covers }: Section, { pointer }: Problem) =>
    covers.includes(pointerKeys(pointer)[0] ?? '');
  const isIn = ({ covers }: Section, answer: JsonObject) =>
    covers.some((name) => Object.hasOwn(answer, name));
  const faulty = sections.filter((section) => problems.some((problem) => isAbout(section, problem)));
  const open = answers.length > 0 && faulty.length > 0 ? faulty : sections;
  const given = Object.entries(last).filter(([name]) => !open.some(({ covers }) => covers.includes(name)));
  return open.map((section) => {
    const own = problems.filter(
      (problem) => faulty.length === 0 || (isIn(section, last) && isAbout(section, problem)),
    );
    const message = messageOf(question, own, section.title ?? '');
    const tries = answers.filter((answer) => isIn(section, answer)).length;
    const key = `${question.id}.${digest([section.covers, tries, message])}`;
    return { ...section, key, message, given: Object.fromEntries(given) };
  });
}

export function inputRequestsOf(forms: Form[]): InputRequests {
  const requests = forms.map(({ key, message, schema }) => [
    key,
    inputRequired.elicit({ message, requestedSchema: schema }),
  ]);
  return Object.fromEntries(requests) as InputRequests;
}

/** What the user did with these forms: the message with their answer, or `undefined` if there is no response to any. */
export function userResponseTo(
  { id, schema }: Question,
  forms: Form[],
  responses: Record<string, unknown> | undefined,
): Part[] | 'declined' | 'closed' | undefined {
  const reactions = forms.flatMap((form) => {
    const response = inputResponse(responses, form.key);
    return response.kind === 'elicit' ? [{ ...response, form }] : [];
  });
  if (reactions.some(({ action }) => action === 'decline')) return 'declined';
  const accepted = reactions.filter(({ action }) => action === 'accept');
  const values = accepted.map(({ form, content = {} }) => form.read(content as JsonObject));
  if (values.length === 0) return reactions.length > 0 ? 'closed' : undefined;
  const { given } = accepted[0]!.form;
  const data = given
    ? values.reduce((all: JsonObject, value) => ({ ...all, ...(value as JsonObject) }), given)
    : values[0]!;
  const answer = answerPart({ data, id, fromPerson: true });
  return !schema && typeof data === 'string' ? [{ text: data }, answer] : [answer];
}

function isForUser(question: Question | undefined): question is Question {
  return question !== undefined && question.answeredBy !== 'app' && !hasFile(question);
}

function messageOf({ prompt }: Question, problems: Problem[], ...lines: string[]): string {
  const said = prompt.map(({ text, data, url }) => text ?? url ?? JSON.stringify(data, null, 2));
  return [...said, ...lines, ...problems.map((problem) => `- ${problemInWords(problem)}`)]
    .filter(Boolean)
    .join('\n');
}

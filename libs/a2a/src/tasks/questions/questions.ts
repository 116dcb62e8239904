import { randomUUID } from 'node:crypto';
import { findData, whyNotJson, type FoundData } from '../../content/find-data.js';
import { textOf } from '../../content/parts.js';
import { contractFor, describeShape, fromJsonSchema } from '../../contracts/index.js';
import { inputRequestPart, problemsPart, readAnswers } from '../../wire/extensions/structured-input.js';
import type { JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import { problemInWords, type Problem } from '../../wire/problem.js';
import { markerMetadata, type QuestionMarker } from '../../wire/question-marker.js';
import type { Message, Part } from '../../wire/types.js';
import { statusEntry, type Question, type StatusEntry } from '../format/index.js';
import type { TaskFold } from '../state/index.js';

/** Why a message does not answer. With `unread`, its data was turned away before any validation. */
export interface Objection {
  problems: Problem[];
  unread?: boolean;
  /** The data is valid, so its shape needs no describing. */
  onlyFiles?: boolean;
}

export function objection(message: string, unread?: boolean): Objection {
  return { problems: [{ pointer: '', message }], unread };
}

/** The id for a new question. The version only grows, so no id comes twice. */
export function nextQuestionId(fold: TaskFold): string {
  return `q${fold.version}`;
}

/** The status that asks: words that are enough for a caller who reads only text, then the schema, then the errors. */
export function questionEntry(fold: TaskFold, question: Question, against?: Objection): StatusEntry {
  const { id, kind, prompt, schema, answeredBy, askedBy } = question;
  const said = textOf(prompt);
  const hint =
    answeredBy === 'app'
      ? 'The answer has to come from within the application. The task goes on when it does.'
      : schema &&
        kind !== 'skill' &&
        !against?.onlyFiles &&
        `Answer with JSON of this shape:\n${describeShape(schema)}`;
  const errors = against?.problems.map((problem) => `- ${problemInWords(problem)}`).join('\n');
  // A question that another agent passed up may have the hint already.
  const words = [said, errors, hint && !said.includes(hint) && hint].filter(Boolean);
  const parts: Part[] =
    schema || against || answeredBy
      ? [{ ...prompt.find(isText), text: words.join('\n\n') }, ...prompt.filter((part) => !isText(part))]
      : [...prompt];
  if (schema) parts.push(inputRequestPart({ id, schema, fromPerson: answeredBy === 'person', askedBy }));
  const listsProblems = schema && against && !against.unread;
  if (listsProblems) parts.push(problemsPart(against.problems));
  const state = kind === 'auth' ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED';
  const entry = statusEntry(fold, state, parts);
  const marker: QuestionMarker = {
    kind,
    id,
    skillId: fold.skill?.id,
    answeredBy,
    promptLength:
      hint && said.includes(hint) ? said.slice(0, said.indexOf(hint)).trimEnd().length : said.length,
    problems: listsProblems ? undefined : against?.problems,
  };
  if (entry.status.message) entry.status.message.metadata = markerMetadata(marker);
  return { ...entry, question };
}

const FROM_APP = 'a2a-app-';

/** The app's answer, as the history shows it. */
export function appAnswer(parts: Part[]): Message {
  return { messageId: FROM_APP + randomUUID(), role: 'ROLE_USER', parts };
}

/** A caller can choose such an id too, so this must grant nothing. */
export function isAppAnswer({ messageId }: Message): boolean {
  return messageId.startsWith(FROM_APP);
}

/** Whether the parts are tagged as the answer to some other question. */
export function misaddressed(question: Question, parts: readonly Part[]): Objection | undefined {
  const stray = readAnswers(parts).some(({ id }) => id !== undefined && id !== question.id);
  return stray
    ? objection(`that answers another question; the open one has the id "${question.id}"`, true)
    : undefined;
}

/** The data of an answer: the part that is tagged as one, else whatever input would be. */
export function answerData(parts: readonly Part[], limits: Limits, mediaType?: string): FoundData {
  const tagged = readAnswers(parts);
  return findData(tagged.length > 0 ? tagged.map(({ data }) => ({ data })) : parts, limits, mediaType);
}

/**
 * Judges an answer to an `ask` by what the log holds, since the process may not be the one that asked.
 * The handler's own schema checks it again when the run gets there.
 */
export async function judgeAnswer(
  question: Question,
  parts: readonly Part[],
  from: 'caller' | 'app',
  limits: Limits,
): Promise<Objection | { data?: JsonValue }> {
  const stray = misaddressed(question, parts);
  if (stray) return stray;
  if (from === 'caller' && question.answeredBy === 'app')
    return objection('a caller cannot answer this', true);
  if (from === 'caller' && question.answeredBy === 'person' && !readAnswers(parts)[0]?.fromPerson) {
    return objection(
      'a person has to answer: send a structured_input part with "answered_by": "person"',
      true,
    );
  }
  if (!question.schema)
    return question.open || textOf(parts).trim() ? {} : objection('the answer has to be text');

  const found = answerData(parts, limits);
  if (!found) return objection(whyNotJson(parts, limits) ?? 'the answer has to be data, or JSON as text');
  if (found.problem !== undefined) return objection(found.problem);
  const verdict = await contractFor(fromJsonSchema(question.schema)).parse(found.value);
  return verdict.ok ? { data: found.value } : { problems: verdict.problems };
}

function isText(part: Part): boolean {
  return part.text !== undefined;
}

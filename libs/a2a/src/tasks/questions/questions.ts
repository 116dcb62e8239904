import { textOf } from '../../content/parts.js';
import { describeShape } from '../../contracts/index.js';
import { inputRequestPart, problemsPart } from '../../wire/extensions/structured-input.js';
import { problemInWords, type Problem } from '../../wire/problem.js';
import { markerMetadata, type QuestionMarker } from '../../wire/question-marker.js';
import type { Part } from '../../wire/types.js';
import { statusEntry, type Question, type StatusEntry } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import { plainAnswersOf } from './plain-answers.js';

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
export function questionEntry(
  fold: TaskFold,
  question: Question,
  against?: Objection,
  preface?: string,
): StatusEntry {
  const { id, kind, prompt, schema, answeredBy, answerFrom, askedBy } = question;
  const said = preface ? `${preface} ${textOf(prompt)}` : textOf(prompt);
  const hint = against?.onlyFiles ? undefined : howToAnswer(question);
  const errors = against?.problems.map((problem) => `- ${problemInWords(problem)}`).join('\n');
  // A question that another agent passed up may have the hint already.
  const words = [said, errors, hint && !said.includes(hint) && hint].filter(Boolean);
  const parts: Part[] =
    schema || against || answeredBy || preface
      ? [{ ...prompt.find(isText), text: words.join('\n\n') }, ...prompt.filter((part) => !isText(part))]
      : [...prompt];
  if (schema)
    parts.push(inputRequestPart({ id, schema, fromPerson: answeredBy === 'person', answerFrom, askedBy }));
  const listsProblems = schema && against && !against.unread;
  if (listsProblems) parts.push(problemsPart(against.problems));
  const state = kind === 'auth' ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED';
  const entry = statusEntry(fold, state, parts);
  const marker: QuestionMarker = {
    kind,
    id,
    skillId: fold.skill?.id,
    answeredBy: question.child?.isForApp ? 'app' : answeredBy,
    forSecrets: question.forSecrets ? question.inputFields : undefined,
    promptLength:
      hint && said.includes(hint) ? said.slice(0, said.indexOf(hint)).trimEnd().length : said.length,
    problems: listsProblems ? undefined : against?.problems,
  };
  if (entry.status.message) entry.status.message.metadata = markerMetadata(marker);
  return { ...entry, question };
}

/** How to answer, for a caller who reads only text, where the question's own words do not say. */
export function howToAnswer({ kind, schema, answeredBy }: Question): string | undefined {
  if (answeredBy === 'app')
    return 'The answer has to come from within the application. The task goes on when it does.';
  if (!schema || kind === 'skill' || kind === 'confirm') return undefined;
  const words = answeredBy ? [] : Object.keys(plainAnswersOf(schema) ?? {});
  const inWords =
    words.length > 0 ? `${words.map((word) => JSON.stringify(word)).join(' or ')}, or with ` : '';
  return `Answer with ${inWords}JSON of this shape:\n${describeShape(schema)}`;
}

function isText(part: Part): boolean {
  return part.text !== undefined;
}

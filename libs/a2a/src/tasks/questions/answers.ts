import { findData, jsonInProse, whyNotJson, type FoundData } from '../../content/find-data.js';
import { ownParts, ownWords } from '../../content/own-words.js';
import { textOf } from '../../content/parts.js';
import { contractFor, fromJsonSchema, simplified } from '../../contracts/index.js';
import { readAnswers } from '../../wire/extensions/structured-input.js';
import { listOf, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import type { Message, Part } from '../../wire/types.js';
import type { Question } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import { plainAnswer, plainAnswersOf } from './plain-answers.js';
import { objection, type Objection } from './questions.js';

type AnswerCheck = Objection | { data?: JsonValue };

const ENGLISH = 'not|dont|never|cancel|stop|undo|reverse|already|what would|what if';
/** "Not" in other widely used languages: as a word of its own, and in scripts that have no spaces. */
const NOT = 'nicht|keine?n?|pas|non(?!-)|não|nunca|niet|inte|ikke|nie|не|jangan|tidak|đừng|لا|मत|नहीं';
const UNSPACED = '不要|[请請][别別勿]|ないで|마세요|[❌🚫⛔]';
/** Spanish. Elsewhere in a sentence, or before these words, it is English or Portuguese and harmless. */
const NO = '(?:^\\W*|por favor,? )no(?= (?!rush|hurry|problem|need|worries)\\p{L})';
const AGAINST = new RegExp(`(?<!\\p{L})(?:${ENGLISH}|${NOT}|${NO})(?!\\p{L})|n['’]t\\b|${UNSPACED}`, 'gu');
/** A thousand in much of Europe, and one in JSON. */
const TWO_READINGS = /^\s*-?[1-9]\d{0,2}\.\d{3}\s*$/;

/** Whether the parts have JSON only inside a sentence that may refuse or just quote it, as "Do not send {…}" does. */
export function speaksAgainst(parts: readonly Part[], skillId: string, limits: Limits): boolean {
  const json = findData(parts, limits) ? undefined : jsonInProse(ownWords(parts), limits);
  if (!json || json.problem !== undefined) return false;
  const before = json.before
    .slice(-300)
    .split(/[.!?]\s|\bbut\b/)
    .at(-1);
  const [after] = json.after.slice(0, 300).split(/[.!?]\s/);
  const found = `${before} ${after}`.toLowerCase().match(AGAINST) ?? [];
  const ownNames = skillId.split(/\P{L}|(?<=\p{Ll})(?=\p{Lu})/u).map((word) => word.toLowerCase());
  return found.some((word) => !ownNames.includes(word));
}

/** Whether a caller's message was meant for an earlier question, or names none where it may have been. */
export function lateAnswer(
  { question, mayBeLate }: TaskFold,
  { metadata, parts }: Message,
): Objection | undefined {
  const named = metadata?.answersQuestion;
  const isLate =
    named === undefined
      ? mayBeLate.caller && !readAnswers(parts).some(({ id }) => id !== undefined)
      : named !== question?.id;
  return isLate
    ? objection('the question has changed, so that answer was not used: answer this one', true)
    : undefined;
}

/** Whether the parts are tagged as the answer to some other question. */
export function misaddressed(question: Question, parts: readonly Part[]): Objection | undefined {
  return readAnswers(parts).some(({ id }) => id !== undefined && id !== question.id)
    ? objection(`that answers another question; the open one has the id "${question.id}"`, true)
    : undefined;
}

/** The data of an answer: the part that is tagged as one, else whatever input would be. */
export function answerData(parts: readonly Part[], limits: Limits, mediaType?: string): FoundData {
  const tagged = readAnswers(parts);
  return findData(tagged.length > 0 ? tagged.map(({ data }) => ({ data })) : parts, limits, mediaType);
}

/** Whether the parts have words and no data. A text such as "42" is words. */
export function hasOnlyWords(parts: readonly Part[], limits: Limits): boolean {
  if (parts.some(({ data }) => data !== undefined) || !textOf(parts).trim()) return false;
  const found = findData(parts, limits);
  return !found || (found.problem === undefined && typeof found.value !== 'object');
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
): Promise<AnswerCheck> {
  const { schema, answeredBy, answerFrom, open } = question;
  const elsewhere = misaddressed(question, parts);
  if (elsewhere) return elsewhere;
  if (from === 'caller' && answeredBy === 'app') return objection('a caller cannot answer this', true);
  const [tag] = readAnswers(parts);
  if (from === 'caller' && answeredBy === 'person' && !(answerFrom ? tag?.answeredBy : tag?.fromPerson)) {
    return objection(
      'a person has to answer: send a structured_input part with "answered_by": "person"',
      true,
    );
  }
  if (!schema) return open || textOf(parts).trim() ? {} : objection('the answer has to be text');

  const plain = plainAnswer(schema, parts);
  if (
    parts.every(({ data }) => data === undefined) &&
    TWO_READINGS.test(ownWords(parts)) &&
    takesNumber(schema)
  )
    return objection(
      'that number can be read in two ways: leave out a dot for thousands, or add a 0 to the decimals',
    );
  const found = plain === undefined ? answerData(ownParts(parts), limits) : { value: plain };
  if (!found) return objection(whyNotJson(parts, limits) ?? whatIsWanted(schema));
  if (found.problem !== undefined) return objection(found.problem);
  // Digits alone are JSON too, but an account number is meant as text.
  const isDigits =
    schema.type === 'string' &&
    found.value === Number(ownWords(parts)) &&
    hasOnlyWords(ownParts(parts), limits);
  return judgeData(schema, isDigits ? ownWords(parts).trim() : found.value);
}

export async function judgeData(schema: JsonObject, data: JsonValue): Promise<AnswerCheck> {
  const verdict = await contractFor(fromJsonSchema(schema)).parse(data);
  return verdict.ok ? { data } : { problems: verdict.problems };
}

function takesNumber(schema: JsonObject): boolean {
  const isNumeric = ({ type, anyOf }: JsonObject): boolean =>
    type === 'number' || type === 'integer' || listOf(anyOf).map(objectOf).some(isNumeric);
  return isNumeric(simplified(schema, schema).schema);
}

function whatIsWanted(schema: JsonObject): string {
  const answers = plainAnswersOf(schema);
  return answers
    ? `the answer has to be one of: ${Object.keys(answers).join(', ')}, or JSON`
    : 'the answer has to be data, or JSON as text: alone, or in a code fence';
}

import { ownParts, ownWords } from '../../content/own-words.js';
import { textOf } from '../../content/parts.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';

/**
 * A keyword of a question's schema, which maps words to the data that they stand for. It marks a decision
 * that no model may read from other words. It is in the schema so that it travels with a question that is passed up.
 */
const KEYWORD = 'x-plain-answers';

/** No plain answer is longer, whatever its quotes and its thanks. */
const MAX_LENGTH = 40;

// Each list accepts other words, since a misreading costs something else in each place.
const YES_WORDS = 'y|yes';
const NO_WORDS = 'no|n|nope';
const STOP_WORDS = "stop|do not|don['’]?t";
/** The `briefWords` that stand for a schema's own "yes" and "no". */
const YES = new RegExp(`^(?:${YES_WORDS}|yep|yeah|confirm|confirmed|(?:yes )?go ahead)$`);
const NO = new RegExp(`^(?:${NO_WORDS})$`);
const GO_ON = new RegExp(`^(?:(?:${YES_WORDS}|sure|ok|okay|done|continue|go on|go ahead)(?: |$))+$`);
/** What may stand around a yes. `\W` would also pass over a "not" in any script but the Latin. */
const MARKS = '[\\s\\p{P}`✅👍]*';
const APPROVAL = new RegExp(
  `^${MARKS}(?:${YES_WORDS}|ok|okay|(?:approve|accept|confirm)(?:e?d)?)${MARKS}$`,
  'iu',
);
const REFUSAL = new RegExp(
  `^\\W*(?:(?:${NO_WORDS}|not|never|${STOP_WORDS})\\b|reject|refus|declin|den[iy]|cancel)`,
  'i',
);
const STOP = new RegExp(`^\\W*(?:no\\W*$|(?:no\\W+)?(?:${STOP_WORDS}|cancel)\\b(?! worry))`, 'i');

/** The answer to "shall the skill run with this input?". */
export const CONFIRMATION: JsonObject = {
  type: 'object',
  properties: { confirmed: { type: 'boolean' } },
  required: ['confirmed'],
  additionalProperties: false,
  [KEYWORD]: { yes: { confirmed: true }, no: { confirmed: false } },
};

export function plainAnswersOf(schema: JsonObject | undefined): JsonObject | undefined {
  const answers = schema?.[KEYWORD];
  return isJsonObject(answers) ? answers : undefined;
}

/** What the parts say, without case, quotes and courtesies, if they are short enough to be a plain answer. */
export function briefWords(sent: readonly Part[]): string | undefined {
  const parts = ownParts(sent);
  const [first] = parts;
  const said =
    parts.length === 1 && typeof first?.data === 'string'
      ? first.data
      : parts.every(({ text }) => text !== undefined) && textOf(parts).trim();
  if (!said || said.length > MAX_LENGTH) return undefined;
  return said
    .toLowerCase()
    .replace(/[\s"'`*“”‘’.,!]+/g, ' ')
    .trim()
    .replace(/^please | (?:please|thanks|thank you)$/g, '');
}

/** Whether an answer may be a refusal: it, or a value at any depth in it, is `false` or begins like a no. */
export function mayRefuse(parts: readonly Part[], data: JsonValue | undefined): boolean {
  return valuesOf(parts, data).some((one) => one === false || (typeof one === 'string' && REFUSAL.test(one)));
}

/** Whether the words only say to go on, which is all that a user needs to say after signing in. */
export function saysGoOn(parts: readonly Part[]): boolean {
  return GO_ON.test(briefWords(parts) ?? '');
}

/** Whether the words begin with a clear order not to go on. */
export function saysStop(parts: readonly Part[]): boolean {
  return STOP.test(ownWords(parts));
}

/** Whether an answer says yes and nothing more: it, or each field that is filled in, is `true` or a plain yes. */
export function isPlainYes(parts: readonly Part[], data: JsonValue | undefined): boolean {
  const values = valuesOf(parts, data).filter((one) => one !== null && one !== '');
  return (
    values.length > 0 &&
    values.every((one) => one === true || (typeof one === 'string' && APPROVAL.test(one)))
  );
}

function valuesOf(parts: readonly Part[], data: JsonValue | undefined): JsonValue[] {
  return leavesOf(data ?? ownWords(parts));
}

function leavesOf(value: JsonValue): JsonValue[] {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

/** The data that the parts stand for, if they plainly are one of the schema's words. */
export function plainAnswer(schema: JsonObject | undefined, parts: readonly Part[]): JsonValue | undefined {
  const answers = plainAnswersOf(schema);
  const words = answers && briefWords(parts);
  if (!words) return undefined;
  const key = Object.hasOwn(answers, words) ? words : YES.test(words) ? 'yes' : NO.test(words) && 'no';
  return key && Object.hasOwn(answers, key) ? answers[key] : undefined;
}

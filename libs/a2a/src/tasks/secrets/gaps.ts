import { textOf } from '../../content/parts.js';
import { simplified } from '../../contracts/index.js';
import { isJsonObject, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Question } from '../format/index.js';
import { nextQuestionId } from '../questions/index.js';
import type { Operation, TaskFold } from '../state/index.js';
import { HIDDEN, lacksSecret, lacksSecretOf, withSecrets } from './hide.js';

// A secret lasts for the run that its message starts. So a later run that needs one asks, in one question, for all that
// it needs: those of the input, and those of some answers.

/** A stored field that lacks a secret. With no `field` it is a whole value, and with no `answer` it is the input's. */
interface Gap {
  answer?: Operation;
  field?: string;
  stored: JsonValue;
}

/** Whether this is a question whose stored answer lacks a secret. */
export function hasGap({ question, outcome }: Operation): boolean {
  return lacksSecretOf(question?.schema, outcome?.value);
}

/** The gaps in the input and in the answers with these keys, by the names under which they are asked for. */
function gapsOf(
  { data, journal }: TaskFold,
  inputSchema: JsonObject | undefined,
  keys: string[],
): Map<string, Gap> {
  const gaps = new Map<string, Gap>();
  const answers = keys.flatMap((key) => journal.operations.get(key) ?? []);
  for (const answer of lacksSecretOf(inputSchema, data) ? [undefined, ...answers] : answers) {
    const value = (answer ? answer.outcome?.value : data) ?? null;
    const fields = isJsonObject(value) ? Object.entries(value) : [[undefined, value] as const];
    for (const [field, stored = null] of fields) {
      const wanted = field ?? (answer ? 'answer' : 'input');
      let name = wanted;
      for (let count = 2; gaps.has(name); count++) name = `${wanted}_${count}`;
      if (lacksSecret(stored)) gaps.set(name, { answer, field, stored });
    }
  }
  return gaps;
}

export function sendAgain(fields: string[]): string {
  return `Secrets are not stored. To go on, send again: ${fields.join('; ')}.`;
}

export function secretsQuestion(
  fold: TaskFold,
  inputSchema: JsonObject | undefined,
  answerKeys: string[],
): Question {
  const gaps = [...gapsOf(fold, inputSchema, answerKeys)];
  const schemaOf = ({ answer, field, stored }: Gap): JsonObject => {
    const root = (answer ? answer.question?.schema : inputSchema) ?? {};
    const declared = field === undefined ? root : objectOf(simplified(root, root).schema.properties)[field];
    const { type = ['string', 'number'] } = simplified(declared, root).schema;
    return stored === HIDDEN ? { type, writeOnly: true } : { writeOnly: true };
  };
  const inWords = gaps.map(([name, { answer, stored }]) => {
    const asked =
      answer && ` (asked as ${JSON.stringify(textOf(answer.question?.prompt ?? []).slice(0, 80))})`;
    return `${name}${asked ?? ''}${stored === HIDDEN ? '' : ', whole and as before'}`;
  });
  return {
    kind: 'input',
    forSecrets: true,
    inputFields: gaps.flatMap(([name, { answer }]) => (answer ? [] : name)),
    answerKeys,
    id: nextQuestionId(fold),
    prompt: [{ text: sendAgain(inWords) }],
    schema: {
      type: 'object',
      properties: Object.fromEntries(gaps.map(([name, gap]) => [name, schemaOf(gap)])),
      required: gaps.map(([name]) => name),
    },
  };
}

/** The input and the answers that the question asks about, with the secrets that were `sent`. */
export function fillGaps(
  fold: TaskFold,
  inputSchema: JsonObject | undefined,
  { answerKeys = [] }: Question,
  sent: JsonObject,
): Map<Operation | undefined, JsonValue> {
  const filled = new Map<Operation | undefined, JsonValue>();
  for (const [name, { answer, field, stored }] of gapsOf(fold, inputSchema, answerKeys)) {
    const whole = filled.get(answer) ?? (answer ? answer.outcome?.value : fold.data);
    const value = withSecrets(stored, sent[name]);
    filled.set(answer, field === undefined ? value : { ...objectOf(whole), [field]: value });
  }
  return filled;
}

import { textOf } from '../../content/parts.js';
import { isJsonObject, objectOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Question } from '../format/index.js';
import { nextQuestionId } from '../questions/index.js';
import type { Operation, TaskFold } from '../state/index.js';
import { HIDDEN, lacksSecret, secretNamesOf, withSecrets } from './hide.js';

// A secret lasts for the run that its message starts. Each later run needs them all again, those of the input and those
// of the answers, so one question asks for them all.

/** A stored field that lacks a secret. With no `field` it is a whole value, and with no `answer` it is the input's. */
interface Gap {
  answer?: Operation;
  field?: string;
  stored: JsonValue;
}

/** Whether this is a question whose stored answer lacks a secret. */
export function hasGap({ question, outcome }: Operation): boolean {
  return secretNamesOf(question?.schema).length > 0 && lacksSecret(outcome?.value);
}

/** An answer to a child's question is needed only until it has been passed down. */
export function answersWithGaps(fold: TaskFold): Operation[] {
  if (!fold.hasOperations) return [];
  const { journal } = fold;
  return journal.all.filter(
    (one) => one.answer && hasGap(one) && !(one.question?.child && journal.isFollowed(one)),
  );
}

/** The gaps, by the names under which they are asked for. */
function gapsOf(fold: TaskFold, inputLacks: boolean): Map<string, Gap> {
  const gaps = new Map<string, Gap>();
  for (const answer of [...(inputLacks ? [undefined] : []), ...answersWithGaps(fold)]) {
    const value = (answer ? answer.outcome?.value : fold.data) ?? null;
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

export function secretsQuestion(fold: TaskFold, inputLacks: boolean): Question {
  const gaps = [...gapsOf(fold, inputLacks)];
  const schemaOf = ({ stored }: Gap): JsonObject =>
    stored === HIDDEN ? { type: ['string', 'number'], writeOnly: true } : { writeOnly: true };
  const inWords = gaps.map(([name, { answer }]) =>
    answer
      ? `${name} (asked as ${JSON.stringify(textOf(answer.question?.prompt ?? []).slice(0, 80))})`
      : name,
  );
  return {
    kind: 'input',
    forSecrets: true,
    id: nextQuestionId(fold),
    prompt: [{ text: `Secrets are not stored. To go on, send again: ${inWords.join(', ')}.` }],
    schema: {
      type: 'object',
      properties: Object.fromEntries(gaps.map(([name, gap]) => [name, schemaOf(gap)])),
      required: gaps.map(([name]) => name),
    },
  };
}

/** The input and the answers, with the secrets that were `sent`. Where only one is asked for, it needs no name. */
export function fillGaps(
  fold: TaskFold,
  inputLacks: boolean,
  sent: JsonValue | undefined,
): Map<Operation | undefined, JsonValue> {
  const gaps = gapsOf(fold, inputLacks);
  const filled = new Map<Operation | undefined, JsonValue>();
  for (const [name, { answer, field, stored }] of gaps) {
    const whole = filled.get(answer) ?? (answer ? answer.outcome?.value : fold.data);
    const value = withSecrets(stored, isJsonObject(sent) ? sent[name] : gaps.size === 1 ? sent : undefined);
    filled.set(answer, field === undefined ? value : { ...objectOf(whole), [field]: value });
  }
  return filled;
}

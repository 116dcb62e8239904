import { valueOf } from '../../../content/find-data.js';
import { textOf } from '../../../content/parts.js';
import { objectOf, type JsonObject } from '../../../wire/json.js';
import type { Question } from '../../format/index.js';
import { answerData, misaddressed, nextQuestionId, objection } from '../../questions/index.js';
import type { TaskFold } from '../../state/index.js';
import type { Runnable } from '../../workflow/index.js';
import type { Draft } from '../draft.js';
import { HIDDEN, lacksSecret, withSecrets } from '../secrets.js';

/** Asks for the secrets of the task's input, which a new run needs and no task keeps. */
export function secretsQuestion(fold: TaskFold): Question {
  const { data } = fold;
  const lacking = Object.entries(objectOf(data)).filter(([, value]) => lacksSecret(value));
  const names = lacking.map(([name]) => name);
  const properties = Object.fromEntries(
    lacking.map(([name, value]): [string, JsonObject] => [
      name,
      value === HIDDEN ? { type: ['string', 'number'], writeOnly: true } : {},
    ]),
  );
  return {
    kind: 'input',
    forSecrets: true,
    id: nextQuestionId(fold),
    prompt: [{ text: `Secrets are not stored. To go on, send again: ${names.join(', ') || 'the input'}.` }],
    schema: names.length > 0 ? { type: 'object', properties, required: names } : undefined,
  };
}

/** The message fills the gaps in the task's input for one run. Nothing of it is stored. */
export async function takeSecrets(draft: Draft, question: Question, skill: Runnable): Promise<void> {
  const { fold, sender, limits } = draft;
  const { parts } = sender.message;
  const [sole, second] = (question.schema?.required ?? []) as string[];
  const sent = valueOf(answerData(parts, limits));
  const isBare = typeof sent !== 'object' && sole !== undefined && second === undefined;
  const value = withSecrets(fold.data ?? null, isBare ? { [sole]: textOf(parts) || (sent ?? HIDDEN) } : sent);
  const against =
    misaddressed(question, parts) ??
    (lacksSecret(value) ? objection('a secret is still missing') : undefined);
  if (!against) await draft.admit(skill, value);
  await draft.receive(false, [{ text: HIDDEN }]);
  const result = against ?? (await skill.input.check(fold, parts, { value }));
  if ('problems' in result) draft.ask(question, result);
  else draft.run(skill, result);
}

import { valueOf } from '../../../content/find-data.js';
import { objectOf, type JsonValue } from '../../../wire/json.js';
import type { Question } from '../../format/index.js';
import { answerData, judgeData, misaddressed, objection } from '../../questions/index.js';
import { fillGaps, HIDDEN, lacksSecret } from '../../secrets/index.js';
import type { Runnable } from '../../workflow/index.js';
import type { Draft } from '../draft.js';

const MISSING =
  'a secret is still missing, or came beside other values than before: send it as JSON, or cancel the task';

/** The message fills the gaps in the task's input and answers for one run. Nothing of it is stored. */
export async function takeSecrets(draft: Draft, question: Question, skill: Runnable): Promise<void> {
  const { fold, sender, limits } = draft;
  const { parts } = sender.message;
  // Bare words are no secret: they may be a "no".
  const sent = objectOf(valueOf(answerData(parts, limits)));
  const filled = fillGaps(fold, skill.input.schema, question, sent);
  const value = filled.get(undefined);
  const against =
    misaddressed(question, parts) ??
    ([...filled.values()].some(lacksSecret) ? objection(MISSING) : undefined);
  if (!against) await draft.admit(skill, value ?? fold.data);
  await draft.receive(false, [{ text: HIDDEN }]);
  if (against) return draft.ask(question, against);

  const input = value === undefined ? undefined : await skill.input.check(fold, parts, { value });
  if (input && 'problems' in input) return draft.ask(question, input);
  const answers = new Map<string, JsonValue>();
  for (const [answer, whole] of filled) {
    const verdict = answer?.question?.schema && (await judgeData(answer.question.schema, whole));
    if (verdict && 'problems' in verdict) return draft.ask(question, verdict);
    if (answer) answers.set(answer.key, whole);
  }
  draft.run(skill, { input, answers });
}

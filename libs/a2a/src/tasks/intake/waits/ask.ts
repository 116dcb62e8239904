import { textOf } from '../../../content/parts.js';
import type { JsonValue } from '../../../wire/json.js';
import type { Question } from '../../format/index.js';
import { yieldBeforeBlocking, SMALL_BYTES, weightOf } from '../../../platform/back-pressure/index.js';
import {
  hasOnlyWords,
  judgeAnswer,
  judgeData,
  objection,
  plainAnswersOf,
  saysStop,
} from '../../questions/index.js';
import { secretNamesOf, Secrets } from '../../secrets/index.js';
import type { Draft, WaitRules } from '../draft.js';

/** The handler's own question. */
export const forAsk: WaitRules = {
  async take(draft, question, skill) {
    const { sender, limits } = draft;
    // Judging megabytes holds the event loop, as reading them has just done.
    if (question.schema && weightOf(sender.message) > SMALL_BYTES) await yieldBeforeBlocking();
    const asSent = await judgeAnswer(question, sender.message.parts, sender.from, limits);
    const understood = 'problems' in asSent ? await extractAnswer(draft, question) : undefined;
    const verdict =
      question.schema && understood !== undefined ? await judgeData(question.schema, understood) : asSent;
    if ('problems' in verdict) return draft.askAgain(question, verdict, understood);
    const own = new Secrets(secretNamesOf(question.schema));
    const hidden = own.hide(verdict.data);
    // Only a caller can be asked for a secret again, and a graph's checkpointer keeps its answers anyway.
    const data = question.answeredBy === 'app' || (question.open && !question.child) ? verdict.data : hidden;
    await draft.receive(false, draft.secrets.hideIn(own.hideIn(sender.message.parts)));
    if (understood !== undefined) draft.add({ type: 'understood', value: hidden });
    draft.writer.add({ type: 'answer', data, fields: sender.fields });
    draft.run(skill, {
      answers: data === verdict.data ? undefined : new Map([[question.key ?? '', verdict.data ?? null]]),
    });
  },

  // Any text would answer a question with no schema, so nothing shows that it was meant to.
  fits: async (parts, { question, limits }) =>
    question.schema !== undefined && !('problems' in (await judgeAnswer(question, parts, 'caller', limits))),
};

/** A decision that is a person's, the app's or a plain yes or no is never read by a model. */
async function extractAnswer(
  { sender, fold, limits }: Draft,
  { schema, answeredBy, prompt }: Question,
): Promise<JsonValue | undefined> {
  const { message } = sender;
  if (!schema || answeredBy || plainAnswersOf(schema) || !hasOnlyWords(message.parts, limits))
    return undefined;
  return sender.extract?.(fold, { message, schema, question: textOf(prompt) });
}

/** Any message but a refusal runs the handler again. It proves nothing, so the handler checks for itself. */
export const forAuth: WaitRules = {
  async take(draft, question, skill) {
    const { from, message } = draft.sender;
    // Callers often send their request again, which may well be to cancel something.
    const isRepeat = textOf(message.parts) === textOf(draft.fold.input.parts);
    if (from === 'caller' && !isRepeat && saysStop(message.parts))
      return draft.askAgain(question, objection('that reads as a no: cancel the task, or say "yes"', true));
    await draft.receiveStray();
    draft.run(skill);
  },
  fits: () => Promise.resolve(false),
};

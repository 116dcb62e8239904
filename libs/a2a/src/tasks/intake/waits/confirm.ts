import { isJsonObject, type JsonObject, type JsonValue } from '../../../wire/json.js';
import { statusEntry } from '../../format/index.js';
import { answerData, hasOnlyWords, judgeAnswer, misaddressed, objection } from '../../questions/index.js';
import { forAsk } from './ask.js';
import { takeInput } from './input.js';
import type { WaitRules } from './rules.js';

/** The task has valid input that a router read, and waits for the caller's yes to it. */
export const forConfirmation: WaitRules = {
  takesCorrections: true,

  async take(draft, question, skill) {
    const { fold, sender, limits } = draft;
    const { message } = sender;
    const verdict = await judgeAnswer(question, message.parts, sender.from, limits);
    if (!('problems' in verdict)) {
      await draft.receive();
      if (!isJsonObject(verdict.data) || !verdict.data.confirmed)
        return draft.end(statusEntry(fold, 'TASK_STATE_REJECTED', 'The input was not confirmed.'));
      const { data: value } = fold;
      draft.writer.add({ type: 'data', value });
      draft.writer.add({ type: 'understood', value });
      return draft.run(skill);
    }

    const found = hasOnlyWords(message.parts, limits) ? undefined : answerData(message.parts, limits);
    const isNoInput = found && (found.problem !== undefined || !isAbout(found.value, skill.input.schema));
    const against =
      misaddressed(question, message.parts) ??
      (isNoInput ? objection('that data is neither a yes or no, nor input for the skill', true) : undefined);
    if (against) return draft.askAgain(question, against);
    await takeInput(draft, skill, { source: message, isDoubtful: !found });
  },

  fits: (parts, waiting) => forAsk.fits(parts, waiting),
};

/** Data such as `{ "approved": false }` must not pass for an input whose fields are all optional. */
function isAbout(value: JsonValue, schema: JsonObject | undefined): boolean {
  const { properties, type } = schema ?? {};
  if (!isJsonObject(properties)) return type === 'array' && Array.isArray(value);
  return isJsonObject(value) && Object.keys(value).some((key) => Object.hasOwn(properties, key));
}

import { isDeepStrictEqual } from 'node:util';
import { valueOf, type FoundData } from '../../../content/find-data.js';
import { textOf } from '../../../content/parts.js';
import { JsonDownload } from '../../../platform/back-pressure/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../../wire/json.js';
import type { Message, Part } from '../../../wire/types.js';
import { statusEntry, type Question } from '../../format/index.js';
import {
  answerData,
  CONFIRMATION,
  hasOnlyWords,
  judgeAnswer,
  misaddressed,
  nextQuestionId,
  objection,
  speaksAgainst,
} from '../../questions/index.js';
import { declaredFields, type Runnable } from '../../workflow/index.js';
import type { TaskFold } from '../../state/index.js';
import type { Draft, ExtractRequest, WaitRules } from '../draft.js';
import { rejection } from '../refusals.js';
import { takeSecrets } from './secrets.js';
import { forAsk } from './ask.js';

/** The task waits for valid input, and a message corrects what it has. */
export const forInput: WaitRules = {
  take(draft, question, skill) {
    const { message } = draft.sender;
    if (question.forSecrets) return takeSecrets(draft, question, skill);
    if (!draft.fold.journal.isCorrectable) {
      const why = 'Work has been done with the earlier input, so it cannot be corrected. Start a new task.';
      return draft.receive().then(() => draft.end(statusEntry(draft.fold, 'TASK_STATE_REJECTED', why)));
    }
    const elsewhere = misaddressed(question, message.parts);
    return elsewhere ? draft.askAgain(question, elsewhere) : takeInput(draft, skill, { source: message });
  },

  fits: async (parts, { fold, question, skill }) =>
    !misaddressed(question, parts) &&
    !!skill &&
    !question.forSecrets &&
    skill.input.isCompletedBy(parts, fold),
};

export interface NewInput {
  /** The message in which to look for data. */
  source: Message;
  /** More words for a router to read, if that has no data. */
  words?: Part[];
  /** Data that came with the choice of the skill, in place of any in `source`. */
  data?: JsonValue;
  /** A router chose the skill, so `data` is its reading and not the caller's own. */
  isRouted?: boolean;
  /** Whether the parts of the draft's message become the input's. Default: true. */
  isInput?: boolean;
  /** The caller is to confirm the input, even if no router has read it. */
  needsConfirmation?: boolean;
}

interface ReadInput {
  found: FoundData;
  understood?: JsonValue;
  isUnread?: boolean;
}

/** Finds the input, shows it to the guards, records it and checks it. That leads to a run, or to a question. */
export async function takeInput(draft: Draft, skill: Runnable, input: NewInput): Promise<void> {
  const room = new JsonDownload();
  try {
    await judgeInput(draft, skill, input, await readInput(draft, skill, input, room));
  } finally {
    room.release();
  }
}

async function judgeInput(
  draft: Draft,
  skill: Runnable,
  input: NewInput,
  { found, understood, isUnread }: ReadInput,
): Promise<void> {
  const { fold } = draft;
  const data = found ? valueOf(found) : fold.data;
  await draft.admit(skill, data);
  await draft.receive(input.isInput ?? true);

  // Where there is no data at all, what the router has read is the choice of the skill, or that the words hold none.
  const isBare = input.isRouted || (isUnread && data === undefined && skill.input.isOptional);
  const needsConfirmation = understood !== undefined || input.needsConfirmation || (isBare && !found);
  const confirms =
    (skill.confirms === true && needsConfirmation) ||
    (skill.confirms &&
      found &&
      understood === undefined &&
      speaksAgainst(input.source.parts, skill.id, draft.limits));
  if (found || (confirms && !fold.unconfirmed))
    record(draft, skill, draft.secrets.hide(data), understood !== undefined, Boolean(confirms));

  const result = await skill.input.check(fold, input.source.parts, found);
  if ('problems' in result) {
    if (skill.rejectsInvalidInput) throw rejection(result.problems);
    draft.ask(skill.inputQuestion(fold), result);
  } else if (!fold.unconfirmed) {
    draft.run(skill, { input: result });
  } else if (fold.question?.kind === 'confirm' && !found) {
    draft.ask(fold.question, objection('that is neither a plain yes or no, nor a change to the input', true));
  } else {
    draft.ask(confirmation(fold, skill));
  }
}

/** What a router is given to read a message as the task's input, or as a change to it. */
export function correctionOf(fold: TaskFold, skill: Runnable, message: Message): ExtractRequest | undefined {
  const { schema, isOptional } = skill.input;
  // A skill that reads the words itself, and can do without data, expects none.
  if (!schema || (isOptional && skill.takesText && fold.data === undefined)) return undefined;
  if (!textOf(message.parts).trim()) return undefined;
  const asked = fold.skill ? fold.status.message : undefined;
  return { message, schema, question: asked && textOf(asked.parts), previous: fold.data };
}

async function readInput(
  { fold, sender }: Draft,
  skill: Runnable,
  { source, words = [], data, isRouted }: NewInput,
  room: JsonDownload,
): Promise<ReadInput> {
  if (!skill.input.schema) return { found: undefined };
  if (data !== undefined) return { found: { value: data }, understood: isRouted ? data : undefined };
  const found = await skill.input.read(source.parts, fold.data, room);
  if (found || !sender.extract) return { found };
  const request = correctionOf(fold, skill, { ...source, parts: [...source.parts, ...words] });
  const understood = request && (await sender.extract(fold, request));
  // Words cannot have been meant as input where the skill has no field.
  const hasNoField = isDeepStrictEqual(skill.input.schema.properties, {});
  return understood === undefined
    ? { found: undefined, isUnread: !!request && !hasNoField }
    : { found: { value: understood }, understood };
}

function record(
  draft: Draft,
  skill: Runnable,
  value: JsonValue | undefined,
  isUnderstood: boolean,
  needsConfirmation: boolean,
): void {
  const fields = declaredFields(skill.input.schema, value);
  if (needsConfirmation) return draft.add({ type: 'understood', value, unconfirmed: true, fields });
  const { parts } = draft.fold.input;
  const part = value === undefined ? -1 : parts.findIndex(({ data }) => data === value);
  draft.add(part < 0 ? { type: 'data', value, fields } : { type: 'data', part, fields });
  if (isUnderstood) draft.add({ type: 'understood', value });
}

function confirmation(fold: TaskFold, skill: Runnable): Question {
  const input = fold.data === undefined ? '.' : `, with this input:\n${JSON.stringify(fold.data, null, 2)}`;
  const text =
    `Your words were read as a request to run the skill "${skill.id}"${input}\n\n` +
    'Answer "yes" to go on, or "no" to stop, or say what to change.';
  return { kind: 'confirm', id: nextQuestionId(fold), prompt: [{ text }], schema: CONFIRMATION };
}

/** The task has valid input that a router read, and waits for the caller's yes to it. */
export const forConfirmation: WaitRules = {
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
    await takeInput(draft, skill, { source: message, needsConfirmation: !found });
  },

  fits: (parts, waiting) => forAsk.fits(parts, waiting),
};

/** Data such as `{ "approved": false }` must not pass for an input whose fields are all optional. */
function isAbout(value: JsonValue, schema: JsonObject | undefined): boolean {
  const { properties, type } = schema ?? {};
  if (!isJsonObject(properties)) return type === 'array' && Array.isArray(value);
  return isJsonObject(value) && Object.keys(value).some((key) => Object.hasOwn(properties, key));
}

import { findData, valueOf } from '../../../content/find-data.js';
import { filesIn, kindOf } from '../../../content/parts.js';
import type { Question } from '../../format/index.js';
import { objection } from '../../questions/index.js';
import type { ChosenSkill, Draft } from '../draft.js';
import { Secrets } from '../../secrets/index.js';
import { takeInput } from './input.js';

/** The message that begins a task is its input. */
export function takeFirstInput(draft: Draft, { skill, by, data }: ChosenSkill): Promise<void> {
  const { message } = draft.sender;
  const source = by === 'name' ? { ...message, parts: filesIn(message.parts) } : message;
  return takeInput(draft, skill, {
    source,
    data,
    isRouted: by === 'router',
    needsConfirmation: by === 'prose',
  });
}

/** The message says which skill is wanted. The task's first message is the input, unless this one brings its own. */
export async function takeSkill(draft: Draft, open: Question): Promise<void> {
  const { fold, sender, limits } = draft;
  const choice = await sender.chooseSkill();
  if (!choice.skill) {
    const why = objection(choice.problem ?? 'that names none of these skills plainly');
    draft.secrets = new Secrets(choice.secretNames);
    return draft.askAgain(choice.question(open.id), why);
  }

  const { skill, by, data } = choice;
  const { parts } = sender.message;
  const isRouted = by === 'router';
  const value = by === 'name' ? undefined : valueOf(findData(parts, limits));
  const hasData = (data !== undefined && !isRouted) || (typeof value === 'object' && value !== null);
  const files = filesIn(parts);
  // What a caller says in place of a skill's name may well be about the input too.
  const words = isRouted ? parts.filter((part) => kindOf(part) === 'text') : [];
  const kept = fold.input.parts.filter((part) => files.length === 0 || kindOf(part) !== 'file');
  const source = hasData ? sender.message : { ...fold.input, parts: [...kept, ...files] };
  await takeInput(draft, skill, {
    source,
    words,
    data,
    isRouted,
    needsConfirmation: by === 'prose',
    isInput: hasData || files.length > 0,
  });
}

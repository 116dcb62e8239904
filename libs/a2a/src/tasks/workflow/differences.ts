import { textOf } from '../../content/parts.js';
import type { JsonValue } from '../../wire/json.js';
import { namesOf } from '../format/index.js';
import { isPlainYes, mayRefuse } from '../questions/index.js';
import type { Operation, TaskFold } from '../state/index.js';
import type { Conclusion } from './ending.js';

// What an operator is told of a rerun that has differed from its record.

export function questionInWords(text: string | undefined, about: JsonValue | undefined): string {
  const subject = about === undefined ? '' : ` about ${JSON.stringify(about).slice(0, 200)}`;
  return `the question ${JSON.stringify(text?.slice(0, 200) ?? '')}${subject}`;
}

export function conclusionInWords(end: Conclusion): string {
  if (end.kind === 'asking') return 'a refusal of its input';
  if (end.kind !== 'ended') return 'its end';
  const { error } = end;
  return error
    ? `the error ${error.name}: ${JSON.stringify(error.message)}`
    : 'an exception that would end the task';
}

/**
 * Whether this may be a "no" that no operator has overruled. An approver can say that
 * in any words, or with a lower sum.
 */
export function isRefusal({ waived }: TaskFold, one: Operation): boolean {
  const { key, answer, outcome, question } = one;
  if (!answer) return false;
  const refuses = question?.answeredBy
    ? !isPlainYes(answer, outcome?.value)
    : mayRefuse(answer, outcome?.value);
  return refuses && !waived.includes(key);
}

/** Why a task is stuck, and what to do about it. */
export function difference(
  { kind, key, question, call, commit }: Operation,
  instead: string,
  mayBeRefusal = false,
): string {
  const name = JSON.stringify(namesOf(key).join(' / '));
  const recorded = {
    step: `the step ${name}`,
    sleep: `the sleep ${name}`,
    event: `the wait for ${name}`,
    child: `a call to ${call?.peer ?? 'another agent'}`,
    question: questionInWords(textOf(question?.prompt ?? []), question?.about),
  }[kind];
  const what = `An earlier run recorded ${recorded}, but this one came to ${instead === recorded ? 'another of that name' : instead} instead.`;
  if (mayBeRefusal)
    return (
      `${what} The answer may be a refusal. Take the change back, or cancel the task; ` +
      'only A2aTasks.resume(id, { force: true }) goes on in spite of it.'
    );
  const hint =
    kind === 'question'
      ? question?.about === undefined
        ? 'Give a question `about` before you reword it.'
        : ''
      : kind === 'child'
        ? 'A call is known by its skill and its input, or else by a `key`. Only tasks that began with the key can have their input changed.'
        : 'A new step above recorded ones needs `added: true`, a read that can change belongs in a step, and an error ' +
          "class that a catch looks for belongs in the module's `classes`.";
  const remedy =
    'Take the change back or end the outage, and the task goes on by itself; A2aTasks.resume() lets it go on as the code now is.';
  const risk = commit ? ' What was recorded is a commit, which that may do a second time.' : '';
  return `${what} ${remedy}${risk} ${hint}`.trimEnd();
}

import { textOf } from '../../content/parts.js';
import type { JsonValue } from '../../wire/json.js';
import { namesOf } from '../format/index.js';
import { isPlainYes, mayRefuse } from '../questions/index.js';
import { couldPayTwice, mayHaveEffect, type Journal, type Operation, type TaskFold } from '../state/index.js';
import type { Conclusion } from './ending.js';

// What an operator is told of a rerun that has differed from its record.

export function questionInWords(text: string | undefined, about: JsonValue | undefined): string {
  const subject = about === undefined ? '' : ` about ${JSON.stringify(about).slice(0, 200)}`;
  return `the question ${JSON.stringify(text?.slice(0, 200) ?? '')}${subject}`;
}

const REFUSES_INPUT = 'a refusal of its input';
const ENDS_TASK = 'an exception that would end the task';

export function conclusionInWords(end: Conclusion): string {
  if (end.kind === 'asking') return REFUSES_INPUT;
  if (end.kind !== 'ended') return 'its end';
  const { error, refusal } = end;
  if (refusal) return `${REFUSES_INPUT}: ${JSON.stringify(refusal.message)}`;
  return error ? `the error ${error.name}: ${JSON.stringify(error.message)}` : ENDS_TASK;
}

/** Whether its answer may be a "no". An approver can say that in any words, or with a lower sum. */
export function isRefusal({ answer, outcome, question }: Operation): boolean {
  if (!answer) return false;
  return question?.answeredBy ? !isPlainYes(answer, outcome?.value) : mayRefuse(answer, outcome?.value);
}

/** Whether it is, holds or is part of a commit that may be done, or other work that `alsoCounts`. */
export function mustNotRepeat(
  journal: Journal,
  record: Operation,
  alsoCounts?: (one: Operation) => unknown,
): boolean {
  const isInCommit = (one: Operation | undefined): boolean =>
    one !== undefined && (one.commit === true || isInCommit(journal.operations.get(one.parent)));
  return [record, ...journal.inside(record.key)].some(
    (one) => (isInCommit(one) || alsoCounts?.(one)) && mayHaveEffect(one),
  );
}

export const FORCE_WORDS =
  'Take the change back, or cancel the task; only A2aTasks.resume(id, { force: true }) goes on in spite of it.';

const inList = (words: string[]): string => new Intl.ListFormat('en').format(new Set(words));

export const recordsInWords = (records: Operation[]): string => inList(records.map(recordInWords));

export function uncheckedInWords(commits: string[], next: string): string {
  const it = commits.length > 1 ? 'each' : 'it';
  const remedy = commits.every((one) => one.startsWith('a call'))
    ? 'cancel the task, which undoes nothing before it'
    : 'give its result in the `done` of A2aTasks.resume()';
  return (
    `The handler went on to ${next} after ${inList(commits)} had failed, but ${it}, or a commit within it, may be done. Find out whether ${it} is. ` +
    `If so, ${remedy}; if ${commits.length > 1 ? 'none is' : 'not'}, A2aTasks.resume(id, { force: true }) goes on. A catch of your own decides this by reading \`error.isUncertain\`.`
  );
}

export function brokenInWords(step: string): string {
  return (
    `The work of ${step} returned, though its request had broken down or been refused, so its result may be false. Find out whether it is done, and cancel ` +
    'the task, or go on with that result by A2aTasks.resume(id, { force: true }). In code, let the work throw, and read `error.isUncertain`.'
  );
}

/** The name under which an operator waives this one failure, and no later one of its step. */
export function riskOf({ key, position }: Operation): string {
  return `${key} ${position}`;
}

/** New credentials have the last failures tried again, so a commit that could then pay twice waits for an operator. */
export function stopBeforeSignIn({ journal, waived }: TaskFold): Conclusion | undefined {
  const doubts = journal.lastFailures().filter((one) => couldPayTwice(one) && !waived.includes(riskOf(one)));
  if (doubts.length === 0) return undefined;
  const message =
    `The handler asks for credentials after ${recordsInWords(doubts)}, which may be done and takes no idempotencyKey. If it is done, give ` +
    'its result in the `done` of A2aTasks.resume(); if not, A2aTasks.resume(id, { force: true }) asks, and then tries it again.';
  return { kind: 'stuck', message, risks: doubts.map(riskOf) };
}

/** The sender of an event that came after its wait had timed out has heard that it counts. The handler ends as if it never came. */
export function stopForLateEvents({ journal, waived }: TaskFold): Conclusion | undefined {
  const isLate = (name: string): boolean => {
    const wait = journal.all.findLast((one) => one.kind === 'event' && one.name === name);
    return wait?.outcome?.failed === true && !waived.includes(`late ${name}`);
  };
  const names = [...new Set(journal.unreadEvents.map(({ name }) => name))].filter(isLate);
  if (names.length === 0) return undefined;
  const message =
    `The event ${inList(names.map((name) => JSON.stringify(name)))} came after its wait had timed out, so the way that the ` +
    'task would end may be false. See to that event, and A2aTasks.resume(id, { force: true }) ends the task. In code, wait for it once more, with timeoutMs: 0, before the end.';
  return { kind: 'stuck', message, risks: names.map((name) => `late ${name}`) };
}

export function unawaitedInWords(commits: Operation[], next: string): string {
  return (
    `The handler came to ${next} without waiting for ${recordsInWords(commits)}, whose commit may be done. See what was paid, and cancel the ` +
    'task, or let it go on with A2aTasks.resume(id, { force: true }). In code, await parallel commits with Promise.allSettled.'
  );
}

export function skippedInWords(commits: Operation[]): string {
  return `This run came to its end without ${recordsInWords(commits)}, whose commit is done or may be, so its result may be false. ${FORCE_WORDS}`;
}

export function unheededInWords(what: string, passed: Operation[]): string {
  const risks = passed.map(({ answer }) =>
    answer
      ? 'whose answer may be a refusal'
      : 'which may be the same commit or change, so that it would be done twice',
  );
  return `This run came to ${what} without ${recordsInWords(passed)}, ${[...new Set(risks)].join(', or ')}. ${FORCE_WORDS}`;
}

export function recordInWords({
  kind,
  key,
  question,
  call,
}: Pick<Operation, 'kind' | 'key' | 'question' | 'call'>): string {
  const name = JSON.stringify(namesOf(key).join(' / '));
  return {
    step: `the step ${name}`,
    sleep: `the sleep ${name}`,
    event: `the wait for ${name}`,
    child: `a call to ${call?.peer ?? 'another agent'}`,
    question: questionInWords(textOf(question?.prompt ?? []), question?.about),
  }[kind];
}

const REMEDY =
  'Take the change back or end the outage, and the task goes on by itself; A2aTasks.resume() lets it go on as the code now is.';

/** Why a task is stuck, and what to do about it. */
export function difference(missed: Operation, instead: string, mayBeRefusal = false): string {
  const { kind, question } = missed;
  const recorded = recordInWords(missed);
  const what = `An earlier run recorded ${recorded}, but this one came to ${instead === recorded ? 'another of that name' : instead} instead.`;
  if (mayBeRefusal) return `${what} The answer may be a refusal. ${FORCE_WORDS}`;
  if (instead === ENDS_TASK || instead.startsWith(REFUSES_INPUT))
    return `${what} ${REMEDY} Put a new check below the recorded steps, or the task ends without their undos.`;
  const hint =
    kind === 'question'
      ? question?.about === undefined
        ? 'Give a question `about` before you reword it.'
        : ''
      : kind === 'child'
        ? 'A call is known by its skill and its input, or else by a `key`. Only tasks that began with the key can have their input changed.'
        : 'A new step above recorded ones needs `added: true`, a read that can change belongs in a step, and an error ' +
          "class that a catch looks for belongs in the module's `classes`.";
  return `${what} ${REMEDY} ${hint}`.trimEnd();
}

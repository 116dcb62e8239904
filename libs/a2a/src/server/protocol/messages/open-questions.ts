import { isDeepStrictEqual } from 'node:util';
import { valueOf } from '../../../content/find-data.js';
import { ownParts } from '../../../content/own-words.js';
import { textOf } from '../../../content/parts.js';
import { findSkill } from '../../../skills/agent/index.js';
import type { Skill } from '../../../skills/execution/index.js';
import { namedSkill } from '../../../skills/routing/index.js';
import { isSameOwner, ownerOf, reachesContext } from '../../../tasks/caller.js';
import type { Question } from '../../../tasks/format/index.js';
import { WAITS } from '../../../tasks/intake/index.js';
import { answerData, howToAnswer } from '../../../tasks/questions/index.js';
import type { RunServices } from '../../../tasks/workflow/index.js';
import type { TaskFilter, TaskHead } from '../../../tasks/store.js';
import { WAITING_STATES } from '../../../wire/states.js';
import type { SendRequest } from '../../../wire/types.js';
import type { Gate } from '../gate.js';
import { clip, declaredKeys } from '../../../contracts/index.js';
import type { TaskFold } from '../../../tasks/state/index.js';
import { isJsonObject, objectOf, pointerStep, type JsonValue } from '../../../wire/json.js';
import { readProblems } from '../../../wire/extensions/structured-input.js';

/** How many of a skill's waiting tasks are looked at, the latest first. */
const PER_SKILL = 20;
const QUOTED_LENGTH = 500;
const QUESTIONS_TOLD = 5;
const ADDRESS = /^\s*answer to (?:task )?([\da-f-]{36})\s*:\s*/i;

/** A question that the caller has open in a message's context. */
export interface CandidateQuestion {
  head: TaskHead;
  kind: Question['kind'];
  /** Absent for "which skill?", whose task is not worth loading. */
  question?: Question;
  skill: Skill | undefined;
  /** Whether the message validly answers it. That is not known here for "which skill?". */
  fits: boolean;
  /** The message names another skill, in its metadata or its data. */
  namesOtherSkill: boolean;
  /** The data's keys show that it is about something else, though it may pass the question's schema. */
  isUnrelated: boolean;
  /** The data has a field that the question declares. */
  hasItsField?: boolean;
}

/** The latest first. `isComplete` is false where there may be more. */
export async function findOpenQuestions(
  gate: Gate,
  services: RunServices,
  request: SendRequest,
  contextId: string,
): Promise<{ open: CandidateQuestion[]; isComplete: boolean }> {
  const { index } = services.log;
  const filter: TaskFilter = { agentId: gate.agent.description.id, contextId, states: WAITING_STATES };
  const open: CandidateQuestion[] = [];
  let isComplete = true;
  const refs = (await index.count(filter)).map(({ skill }) => skill);
  // A skill's guards may identify a caller whom the agent's do not, and leave that on the request.
  for (const ref of refs.sort((a, b) => Number(a !== null) - Number(b !== null))) {
    const guarding = gate.guardingSkill(ref);
    const own: TaskFilter = { ...filter, skills: [ref] };
    // A route's guards can say who the caller is only once they have a task's input.
    const isRoute = guarding?.pipeline.route !== undefined;
    const known = await gate.tryAdmit(isRoute ? undefined : guarding);
    if (!known && !isRoute) continue;
    if (known?.caller || !isRoute) Object.assign(own, ownerOf(known?.caller));
    const heads = await index.list(own, { limit: ref ? PER_SKILL : 2 });
    isComplete &&= heads.length < PER_SKILL;
    for (const head of heads) {
      const admission = await gate.tryOpen(head);
      const isOwn = admission && isSameOwner(head, ownerOf(admission.caller));
      if (isOwn && reachesContext(admission.caller, contextId))
        open.push(...(await judge(gate, services, request, head)));
    }
  }
  const [latest, ...older] = open.sort(({ head: a }, { head: b }) => b.updatedAt - a.updatedAt);
  // "/amount: is required" has just been said, so an amount is not for an earlier "How much?".
  if (latest?.kind === 'input' && latest.hasItsField && !latest.isUnrelated)
    for (const one of older) one.fits = false;
  return { open, isComplete };
}

/** Keeps the start of the question and not the task, since both may be large. */
async function judge(
  gate: Gate,
  { log, limits }: RunServices,
  request: SendRequest,
  head: TaskHead,
): Promise<CandidateQuestion[]> {
  if (!head.skill)
    return [
      { head, kind: 'skill', skill: undefined, fits: false, namesOtherSkill: false, isUnrelated: false },
    ];
  const fold = await log.load(head);
  const question = fold?.question;
  if (!fold || !question || question.kind === 'skill') return [];
  const { parts } = request.message;
  const { firsts } = head.callerId === null ? gate.agent.publicSkills : gate.agent.skills;
  const topic = topicOf(valueOf(answerData(ownParts(parts), limits)), fold, firsts);
  const namesOtherSkill = (namedSkill(request) ?? topic.skillId ?? head.skill.id) !== head.skill.id;
  const { isUnrelated, hasItsField } = topic;
  const skill = findSkill(gate.agent, head.skill);
  const { kind } = question;
  const fits =
    !namesOtherSkill && !isUnrelated && (await WAITS[kind].fits(parts, { fold, question, skill, limits }));
  const prompt = [{ text: clip(textOf(question.prompt), QUOTED_LENGTH) }];
  return [
    { head, kind, question: { ...question, prompt }, skill, fits, namesOtherSkill, isUnrelated, hasItsField },
  ];
}

/** Tells a caller that reads and sends only text what is open, and how to answer each. */
export function openQuestionsInWords(open: CandidateQuestion[]): string | undefined {
  const told = open.slice(0, QUESTIONS_TOLD).flatMap(({ head, question }) => {
    if (!question) return [];
    const address = {
      app: undefined,
      person: 'A person has to answer: send that task a structured_input part with "answered_by": "person".',
      caller: `To answer it, begin your message with "Answer to ${head.id}:", and put nothing but the answer after that.`,
    }[question.answeredBy ?? 'caller'];
    return [
      [`Task ${head.id} asks: ${textOf(question.prompt)}`, address, howToAnswer(question)]
        .filter(Boolean)
        .join('\n'),
    ];
  });
  if (told.length === 0) return undefined;
  const opening = 'Your message was not taken as an answer. Still open in this conversation:';
  return [opening, ...told, 'If you meant it as a new request:'].join('\n\n');
}

/** A caller that cannot send a task's id can begin its text with it, as `openQuestionsInWords` says. */
export function withAddressRead(request: SendRequest): SendRequest {
  const { message } = request;
  const [first, ...rest] = ownParts(message.parts);
  const [address, taskId] = ADDRESS.exec(first?.text?.slice(0, 100) ?? '') ?? [];
  if (!address || !taskId) return request;
  const parts = [{ ...first, text: first?.text?.slice(address.length) }, ...rest];
  return { ...request, message: { ...message, taskId: taskId.toLowerCase(), parts } };
}

/**
 * What shows that data with no task id is not meant for a task's question, though it may pass the question's schema.
 * It names a skill; or it is unrelated to the question, going by the keys which that does not declare.
 */
function topicOf(
  data: JsonValue | undefined,
  { question, status, data: input }: TaskFold,
  skills: Skill[],
): { skillId?: string; isUnrelated: boolean; hasItsField?: boolean } {
  if (!isJsonObject(data) || !question?.schema) return { isUnrelated: false };
  const { keys, required } = declaredKeys(question.schema);
  const named = keys.includes('skillId') ? undefined : (data.skillId ?? data.skill_id);
  const skillId = skills.find(({ id }) => id === named)?.id;

  const own = new Set(keys);
  const had = objectOf(input);
  const sent = Object.keys(data);
  const known = sent.filter((key) => own.has(key)).length;
  // Callers often repeat their input with an answer.
  const foreign = sent.filter(
    (key) => !own.has(key) && !(Object.hasOwn(had, key) && isDeepStrictEqual(had[key], data[key])),
  );
  if (own.size === 0 || sent.length === 0) return { skillId, isUnrelated: false };
  if (known === 0) return { skillId, isUnrelated: required.length === 0 };

  // A correction changes what was wrong. Data that changes more is a request of its own, and must not get this one's files.
  const wrong = readProblems(status.message?.parts ?? []).map(({ pointer }) => `${pointer}/`);
  const isSettled = (key: string): boolean =>
    Object.hasOwn(had, key) && !wrong.some((pointer) => pointer.startsWith(`${pointerStep(key)}/`));
  const changed = sent.filter((key) => !isDeepStrictEqual(had[key], data[key]));
  const contradicts =
    question.kind === 'ask' ? foreign.some(isSettled) : question.kind === 'input' && changed.some(isSettled);
  const fitsBetter = ({ keys: declared }: Skill): boolean =>
    declared?.list === false && sent.every((key) => declared.keys.includes(key));
  return {
    skillId,
    hasItsField: true,
    isUnrelated: contradicts || (foreign.length > 0 && skills.some(fitsBetter)),
  };
}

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
import { topicOf } from './topic.js';

/** How many of a skill's waiting tasks are looked at, the latest first. */
const PER_SKILL = 20;
const QUOTED_LENGTH = 500;
const QUESTIONS_TOLD = 5;
const ADDRESS = /^\s*answer to (?:task )?([\da-f-]{36})\s*:\s*/i;

/** A question that the caller has open in a message's context. */
export interface OpenQuestion {
  head: TaskHead;
  kind: Question['kind'];
  /** Absent for "which skill?", whose task is not worth loading. */
  question?: Question;
  skill: Skill | undefined;
  /** Whether the message validly answers it. That is not known here for "which skill?". */
  fits: boolean;
  /** The message names another skill, in its metadata or its data. */
  isOffTopic: boolean;
  /** The data may be valid, but only because the question demands nothing. */
  isBeside: boolean;
}

/** The latest first. `isWhole` is false where there may be more. */
export async function findOpenQuestions(
  gate: Gate,
  services: RunServices,
  request: SendRequest,
  contextId: string,
): Promise<{ open: OpenQuestion[]; isWhole: boolean }> {
  const { index } = services.log;
  const filter: TaskFilter = { agentId: gate.agent.description.id, contextId, states: WAITING_STATES };
  const open: OpenQuestion[] = [];
  let isWhole = true;
  const refs = (await index.count(filter)).map(({ skill }) => skill);
  // A skill's guards may identify a caller whom the agent's do not, and leave that on the request.
  for (const ref of refs.sort((a, b) => Number(a !== null) - Number(b !== null))) {
    const guardian = gate.guardianOf(ref);
    const own: TaskFilter = { ...filter, skills: [ref] };
    // A route's guards can say who the caller is only once they have a task's input.
    const isRoute = guardian?.pipeline.route !== undefined;
    const known = await gate.tryAdmit(isRoute ? undefined : guardian);
    if (!known && !isRoute) continue;
    if (known?.caller || !isRoute) Object.assign(own, ownerOf(known?.caller));
    const heads = await index.list(own, { limit: ref ? PER_SKILL : 2 });
    isWhole &&= heads.length < PER_SKILL;
    for (const head of heads) {
      const admission = await gate.tryOpen(head);
      const isOwn = admission && isSameOwner(head, ownerOf(admission.caller));
      if (isOwn && reachesContext(admission.caller, contextId))
        open.push(...(await describe(gate, services, request, head)));
    }
  }
  return { open: open.sort(({ head: a }, { head: b }) => b.updatedAt - a.updatedAt), isWhole };
}

/** Keeps the start of the question and not the task, since both may be large. */
async function describe(
  gate: Gate,
  { log, limits }: RunServices,
  request: SendRequest,
  head: TaskHead,
): Promise<OpenQuestion[]> {
  if (!head.skill)
    return [{ head, kind: 'skill', skill: undefined, fits: false, isOffTopic: false, isBeside: false }];
  const fold = await log.load(head);
  const question = fold?.question;
  if (!fold || !question || question.kind === 'skill') return [];
  const { parts } = request.message;
  const { firsts } = head.callerId === null ? gate.agent.publicSkills : gate.agent.skills;
  const topic = topicOf(valueOf(answerData(ownParts(parts), limits)), fold, firsts);
  const isOffTopic = (namedSkill(request) ?? topic.skillId ?? head.skill.id) !== head.skill.id;
  const { isBeside } = topic;
  const skill = findSkill(gate.agent, head.skill);
  const { kind } = question;
  const fits = !isOffTopic && !isBeside && (await WAITS[kind].fits(parts, { fold, question, skill, limits }));
  const said = textOf(question.prompt);
  const prompt = [{ text: said.length > QUOTED_LENGTH ? `${said.slice(0, QUOTED_LENGTH)}…` : said }];
  return [{ head, kind, question: { ...question, prompt }, skill, fits, isOffTopic, isBeside }];
}

/** Tells a caller that reads and sends only text what is open, and how to answer each. */
export function openQuestionsInWords(open: OpenQuestion[]): string | undefined {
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

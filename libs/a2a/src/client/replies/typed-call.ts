import stringify from 'safe-stable-stringify';
import type { Content } from '../../content/content.js';
import { findData } from '../../content/find-data.js';
import { inlineParts } from '../../content/to-parts.js';
import { callerContractFor, type Checked, type Contract } from '../../contracts/index.js';
import type { JsonValue } from '../../wire/json.js';
import { DEFAULT_LIMITS } from '../../wire/limits.js';
import { problemsInWords } from '../../wire/problem.js';
import { stateInWords } from '../../wire/states.js';
import type { Part, SendResponse } from '../../wire/types.js';
import type { SkillContract } from '../define-skill.js';
import { isWarned } from '../../tasks/state/index.js';
import { AgentCallError, excerpt, type FailureDetails, InputRequiredError } from '../errors.js';
import type { AnswerOptions, CallOptions } from '../options.js';
import { dataOf } from '../../content/parts.js';
import { placesOf } from './layout.js';
import type { AgentReply } from './reply.js';

/** The parts that carry a call's input, once it has passed the skill's contract. */
export async function inputParts(
  agent: string,
  skill: SkillContract,
  input: unknown,
  { text, files }: Pick<CallOptions, 'text' | 'files'>,
): Promise<Part[]> {
  const parts = [
    ...(text ? [{ text }] : []),
    ...(await ownParts(agent, skill, input)),
    ...(files?.length ? await inlineParts({ files }) : []),
  ];
  // A message needs a part, and an empty object says nothing.
  return parts.length > 0 ? parts : [{ data: {} }];
}

async function ownParts(agent: string, skill: SkillContract, input: unknown): Promise<Part[]> {
  if (!skill.input) return input === undefined ? [] : inlineParts(input as Content);
  const checked = await callerContractFor(skill.input).serialize(input);
  if (checked.ok) return [{ data: checked.value, mediaType: 'application/json' }];
  const summary = `was not called: the input breaks the contract of ${nameOf(skill)}: ${problemsInWords(checked.problems)}.`;
  throw new AgentCallError(agent, summary, { reason: 'invalid-input', errors: checked.problems });
}

/** The skill's result, or the error that says why there is none. */
export async function resultOf(
  agent: string,
  skill: SkillContract,
  outcome: SendResponse,
  reply: AgentReply,
  answer: (value: unknown, options?: AnswerOptions) => Promise<unknown>,
): Promise<unknown> {
  const { state, text, data, question } = reply;
  const details: FailureDetails = { reason: 'not-completed', state, taskId: reply.task?.id, text, data };
  const said = text ? `: ${excerpt(text)}.` : '.';
  if (question) {
    const summary = `has a question about ${nameOf(skill)}${said}`;
    throw new InputRequiredError(agent, summary, { ...details, ...question, answer });
  }
  if (state !== 'TASK_STATE_COMPLETED') {
    throw new AgentCallError(agent, `ended ${nameOf(skill)} as ${stateInWords(state)}${said}`, {
      ...details,
      isUncertain: isWarned(reply.task?.status),
    });
  }
  if (!skill.output) return reply;
  // The bare result would leave out the warning, and one such as `{ ok: false }` may be false.
  if (isWarned(reply.task?.status)) {
    const summary = `completed ${nameOf(skill)}, but a request of it broke down, so its work may be done whatever the error's data says.`;
    throw new AgentCallError(agent, summary, { ...details, reason: 'invalid-output', isUncertain: true });
  }

  const checked = await findResult(callerContractFor(skill.output), outcome, text);
  if (checked.ok) return checked.value;
  const summary = `broke the contract of ${nameOf(skill)}: ${problemsInWords(checked.problems)}.`;
  throw new AgentCallError(agent, summary, {
    ...details,
    reason: 'invalid-output',
    errors: checked.problems,
  });
}

function nameOf({ id, version }: SkillContract): string {
  return `${id} v${version}`;
}

/**
 * Data in `response` is the result, right or wrong. Elsewhere, the contract tells it from side products. An agent that
 * is a model alone has only its `text` to put JSON in.
 */
async function findResult(
  contract: Contract,
  outcome: SendResponse,
  text: string,
): Promise<Checked<unknown>> {
  const { response, others } = placesOf(outcome);
  const isList = contract.inputSchema.type === 'array';
  const inResponse = candidates(response.parts, isList);
  const found = inResponse.length > 0 ? inResponse : others.flatMap(({ parts }) => candidates(parts, isList));
  // A stream of no values leaves nothing at all.
  const isEmpty = [response, ...others].every(({ parts }) => parts.length === 0);
  if (isList && isEmpty && !outcome.task?.artifacts?.some(({ parts }) => parts.length > 0)) found.push([]);

  const distinct =
    found.length > 1 ? [...new Map(found.map((data) => [stringify(data), data])).values()] : found;
  const verdicts = await Promise.all(distinct.map(async (data) => contract.parse(data)));
  const fitting = verdicts.filter(({ ok }) => ok);
  if (fitting.length > 1) {
    return problem(
      `the result has ${fitting.length} data parts that fit, where one is expected; a list schema takes them all`,
    );
  }
  const best = fitting[0] ?? verdicts[0];
  if (best && (best.ok || inResponse.length > 0)) return best;

  const inText = findData([{ text }], DEFAULT_LIMITS);
  if (!inText)
    return best ?? problem('the result has no data part, and no JSON as text, alone or in a code fence');
  return inText.problem === undefined
    ? contract.parse(inText.value)
    : problem('the result has no data part, and several pieces of JSON in its text');
}

/** A skill that streams a list sends each item as a part. */
function candidates(parts: Part[], isList: boolean): JsonValue[] {
  const values = dataOf(parts);
  const isWholeList = values.length === 1 && Array.isArray(values[0]);
  return isList && values.length > 0 && !isWholeList ? [values] : values;
}

function problem(message: string): Checked<never> {
  return { ok: false, problems: [{ pointer: '', message }] };
}

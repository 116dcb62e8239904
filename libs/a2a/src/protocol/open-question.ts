import { findData } from '../content/find-data.js';
import { findSkill } from '../skills/agent/index.js';
import { namedSkill } from '../skills/routing/index.js';
import { reachesContext } from '../tasks/caller.js';
import type { TaskFold } from '../tasks/state/index.js';
import { judgeAnswer, misaddressed } from '../tasks/questions/index.js';
import type { RunServices } from '../tasks/run/index.js';
import { WAITING_STATES } from '../wire/states.js';
import type { SendRequest } from '../wire/types.js';
import type { Gate } from './gate.js';

/**
 * The task that a message with a context but no task id answers, if any: its data must validly answer the
 * one question that this caller has open there.
 */
export async function taskAnsweredBy(
  gate: Gate,
  services: RunServices,
  request: SendRequest,
): Promise<string | undefined> {
  const { log, limits } = services;
  const { contextId, parts } = request.message;
  if (contextId === undefined || !findData(parts, limits)) return undefined;
  const filter = { agentId: gate.agent.description.id, contextId, states: WAITING_STATES };

  for (const { skill } of await log.index.count(filter)) {
    const named = namedSkill(request);
    if (skill && named !== undefined && named !== skill.id) continue;
    const admission = await gate.tryAdmit(gate.guardianOf(skill));
    if (!admission || !reachesContext(admission.caller, contextId)) continue;
    const callerId = admission.caller?.id ?? null;
    const [head, another] = await log.index.list({ ...filter, callerId }, { limit: 2 });
    if (!head || another || head.skill?.id !== skill?.id) continue;
    const fold = await log.load(head);
    return fold && (await answers(gate, services, fold, request)) ? head.id : undefined;
  }
  return undefined;
}

async function answers(
  gate: Gate,
  { limits }: RunServices,
  fold: TaskFold,
  { message }: SendRequest,
): Promise<boolean> {
  const { question } = fold;
  if (!question?.schema || misaddressed(question, message.parts)) return false;
  if (question.kind === 'input')
    return (await findSkill(gate.agent, fold.skill)?.input.validates(message.parts)) ?? false;
  const verdict = await judgeAnswer(question, message.parts, 'caller', limits);
  return !('problems' in verdict);
}

import { jsonCopy } from '../content/to-parts.js';
import type { Admission } from '../skills/pipeline/index.js';
import type { Picked, SkillSet } from '../skills/routing/index.js';
import { Skill } from '../skills/execution/index.js';
import { A2aError, quote } from '../wire/errors.js';
import type { JsonValue } from '../wire/json.js';
import type { SendRequest } from '../wire/types.js';
import type { Gate } from './gate.js';

/** The skill for a message, with its guards passed. Without a skill, the caller has to be asked which of `skills`. */
export interface Choice {
  skill: Skill | undefined;
  skills: SkillSet;
  admission: Admission;
  /** The input, as a router read it. */
  data?: JsonValue;
}

/** By the rules that need no router. Where none applies, the result has no skill. */
export async function chooseByRule(gate: Gate, pick: (skills: SkillSet) => Picked): Promise<Choice> {
  const { skills: all, publicSkills } = gate.agent;
  let skills = all;
  let picked = pick(all);
  // Who the caller is shows only after some guards have run, and which those are depends on the skill.
  if (all !== publicSkills && !(picked instanceof Skill && picked.description.visibility === 'public')) {
    const admission = await gate.tryAdmit(picked instanceof Skill ? picked : undefined);
    const isKnown = admission?.caller ?? (picked instanceof Skill && (await gate.tryAdmit())?.caller);
    if (!isKnown) {
      skills = publicSkills;
      picked = pick(skills);
    }
  }
  const skill = picked instanceof Skill ? picked : undefined;
  const admission = await gate.admit(skill);
  if (picked instanceof A2aError) throw picked;
  return { skill, skills, admission };
}

/** The agent's router, and then its default skill, for a message that no rule placed. */
export async function chooseByRouter(gate: Gate, unplaced: Choice, request: SendRequest): Promise<Choice> {
  const { skills } = unplaced;
  const router = await gate.agent.router?.(gate.call.request);
  const offered = skills.firsts.map(
    ({ description: { id, name, description, tags, examples = [], input } }) => ({
      id,
      name,
      description,
      tags,
      examples,
      inputSchema: input?.schema,
    }),
  );
  const route = await router?.route(structuredClone(request.message), offered);
  if (route && !offered.some(({ id }) => id === route.skillId)) {
    throw new Error(
      `The agent's router chose ${quote(String(route.skillId))}, which is none of the skills that it was given.`,
    );
  }
  const skill = route ? skills.named(route.skillId, request) : skills.fallback(request);
  if (skill instanceof A2aError) throw skill;
  return skill
    ? { skill, skills, admission: await gate.admit(skill), data: jsonCopy(route?.data) }
    : unplaced;
}

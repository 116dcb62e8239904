import type { Skill } from '../../../skills/execution/index.js';
import type { Admission } from '../../../skills/pipeline/index.js';
import { namedSkill, type Placed, type SkillSet } from '../../../skills/routing/index.js';
import type { ChosenSkill } from '../../../tasks/intake/index.js';
import type { TaskFold } from '../../../tasks/state/index.js';
import { A2aError } from '../../../wire/errors.js';
import type { SendRequest } from '../../../wire/types.js';
import type { Gate } from '../gate.js';
import type { RouterCalls } from './router-calls.js';

/** The skill for a message, with its guards passed. Without a skill, the caller has to be asked which of `skills`. */
export interface AdmittedChoice {
  chosen: (ChosenSkill & { skill: Skill }) | undefined;
  skills: SkillSet;
  admission: Admission;
}

/** Chooses the skill for one message: by the rules, then the router, then the default skill, and last by its words. */
export class SkillChooser {
  constructor(
    private readonly gate: Gate,
    private readonly request: SendRequest,
    private readonly routerCalls: RouterCalls,
    /** Called as soon as the guards have let the caller through. */
    private readonly onAdmitted: (admission: Admission) => void,
  ) {}

  /** With `task`, the message answers its "which skill?", so a name counts before all else. */
  async choose(task?: TaskFold): Promise<AdmittedChoice> {
    const { gate, request, routerCalls } = this;
    const ruled = await this.beforeRouter(task);
    if (ruled.chosen || !gate.agent.router) return ruled;

    const { skills, admission } = ruled;
    const route = await routerCalls.route(skills, admission.caller, task);
    const placed: Placed | undefined = route
      ? { skill: skills.named(route.skillId, request), by: 'router', data: route.data }
      : (skills.fallback(request) ?? skills.answered(request));
    return this.admit(skills, placed, task);
  }

  /** As far as the choice can be made without the router. */
  async beforeRouter(task?: TaskFold): Promise<AdmittedChoice> {
    const { gate, request } = this;
    const { skills: all, publicSkills, router } = gate.agent;
    const place = (skills: SkillSet): Placed | undefined =>
      (task && namedSkill(request) === undefined ? skills.answered(request) : undefined) ??
      skills.pick(request) ??
      (router ? undefined : this.lastResort(skills));

    const placed = place(all);
    const skill = placed?.skill instanceof A2aError ? undefined : placed?.skill;
    if (all === publicSkills || skill?.description.visibility === 'public')
      return this.admit(all, placed, task);
    // Who the caller is shows only after some guards have run, and which those are depends on the skill.
    const admission = await gate.tryAdmit(skill, this.inputOf(placed, task));
    const isKnown = admission?.caller ?? (skill && (await gate.tryAdmit())?.caller);
    return isKnown ? this.admit(all, placed, task) : this.admit(publicSkills, place(publicSkills), task);
  }

  private lastResort(skills: SkillSet): Placed | undefined {
    const { request } = this;
    return skills.fallback(request) ?? skills.answered(request) ?? skills.pickFromProse(request);
  }

  /** A skill that cannot be had is an error only for those whom the guards let through. */
  private async admit(
    skills: SkillSet,
    placed: Placed | undefined,
    task?: TaskFold,
  ): Promise<AdmittedChoice> {
    if (placed?.skill instanceof A2aError) {
      await this.gate.admit();
      throw placed.skill;
    }
    const admission = await this.gate.admit(placed?.skill, this.inputOf(placed, task));
    this.onAdmitted(admission);
    return { chosen: placed && { ...placed, skill: placed.skill }, skills, admission };
  }

  /** The input that the skill's guards are to see first, where it is not simply the message's data. */
  private inputOf(placed: Placed | undefined, task: TaskFold | undefined): Placed['data'] {
    if (!placed || placed.skill instanceof A2aError) return undefined;
    if (placed.data !== undefined || !task) return placed.data;
    const { input } = placed.skill;
    const own = placed.by === 'name' ? undefined : input.peek(this.request.message.parts);
    return own ?? input.peek(task.input.parts);
  }
}

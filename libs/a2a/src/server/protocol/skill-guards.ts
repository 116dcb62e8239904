import type { Skill } from '../../skills/execution/index.js';
import { rawOf } from '../../skills/nest/index.js';
import { identifyUser, userOf, type Admission } from '../../skills/pipeline/index.js';
import type { Caller } from '../../tasks/caller.js';
import type { Gate } from './gate.js';

/** Asks the guards of skills that the request is not for. Each finds the request as it was when this was made. */
export class SkillGuards {
  readonly resetRequest: () => void;

  constructor(private readonly gate: Gate) {
    this.resetRequest = resetterOf(gate.call.request);
  }

  tryAdmit(skill: Skill | undefined): Promise<Admission | undefined> {
    this.resetRequest();
    return this.gate.tryAdmit(skill);
  }

  /** Whatever the guards throw only says that they know nothing. A route's cannot be asked without an input. */
  async callerAt(skill: Skill | undefined): Promise<Caller | undefined> {
    if (!skill || skill.pipeline.route) return undefined;
    return (await this.tryAdmit(skill).catch(() => undefined))?.caller;
  }

  /** Whom the last guards had found when they refused. That admits no one. */
  async claimant(): Promise<Caller | undefined> {
    const { agent, call } = this.gate;
    return Promise.resolve(call.request)
      .then(agent.pipeline.settings.identify)
      .catch(() => undefined);
  }
}

/** Whether other guards than those which found this caller could find a tenant. Only the app's own `identify` gives one. */
export function mayLackTenant({ agent }: Gate, caller: Caller | undefined): boolean {
  return caller?.tenant === undefined && agent.pipeline.settings.identify !== identifyUser;
}

/** Whether the agent's guards have found this caller with no tenant, and some controller's find one. */
export async function hasTenantAtSkills(gate: Gate, caller: Caller | undefined): Promise<boolean> {
  if (!caller || !mayLackTenant(gate, caller)) return false;
  const guards = new SkillGuards(gate);
  for (const skill of gate.agent.skills.firsts) {
    if (!skill.pipeline.isProtected) continue;
    const found = (await guards.callerAt(skill)) ?? (await guards.claimant());
    if (found?.id === caller.id && found.tenant !== undefined) return true;
  }
  return false;
}

/** Gives a way to take back what one skill's guards have added to the request, such as a tenant, before another's run. */
function resetterOf(request: object): () => void {
  const holders = [request, rawOf(request), Object(userOf(request))] as Record<string, unknown>[];
  const before = holders.map((holder) => ({ ...holder }));
  return () =>
    holders.forEach((holder, index) => {
      const had = before[index]!;
      for (const name of Object.keys(holder))
        if (!name.startsWith('_') && (had[name] == null || name === 'user'))
          Reflect.set(holder, name, had[name]);
    });
}

import { identifyUser, type Admission } from '../../skills/pipeline/index.js';
import { isSameOwner, ownerOf, type Caller, type Owner } from '../../tasks/caller.js';
import { secretNamesOf } from '../../tasks/intake/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { SkillRef } from '../../tasks/store.js';
import { ifVisible, isRefusal, unlessRefused, type Gate } from './gate.js';

/** Among this many of the latest tasks, a listing looks for a skill or a route that can say who is calling. */
const RECENT_TASKS = 50;

export interface Lister {
  caller: Caller | undefined;
  mayList(skill: SkillRef | null): Promise<boolean>;
}

/** Whose tasks a listing shows, and of which skills. */
export async function listerAt(gate: Gate, log: TaskLog, contextId: string | undefined): Promise<Lister> {
  const own = await gate.admit();
  const known = await asSkillsKnow(gate, log, own.caller, contextId);
  const onRoute = known ? undefined : await askSomeRoute(gate, log, contextId);
  const caller = known ?? onRoute?.caller;
  const mayList = async (ref: SkillRef | null): Promise<boolean> => {
    const skill = gate.guardingSkill(ref);
    if (skill?.pipeline.route)
      return !!caller || !!ifVisible(skill, skill.pipeline.isProtected ? onRoute : own);
    const admission = await gate.tryAdmit(skill);
    return (
      admission !== undefined &&
      (caller === own.caller || isSameOwner(ownerOf(admission.caller), ownerOf(caller)))
    );
  };
  return { caller, mayList };
}

/** The caller as the guards of skills know it, where recent tasks show that those know more than the agent's. */
async function asSkillsKnow(
  gate: Gate,
  log: TaskLog,
  known: Caller | undefined,
  contextId: string | undefined,
): Promise<Caller | undefined> {
  if (known && (known.tenant !== undefined || gate.agent.pipeline.settings.identify === identifyUser))
    return known;
  const filter = { agentId: gate.agent.description.id, contextId, ...(known && { callerId: known.id }) };
  const heads = await log.index.list(filter, { limit: RECENT_TASKS });
  // A listing has one owner, so tasks that have no tenant come first.
  if (known && heads.some(({ tenant }) => tenant === null)) return known;
  const skills = heads.flatMap(
    ({ callerId, skill }) => (callerId !== null && gate.guardingSkill(skill)) || [],
  );
  return gate.callerAt([...new Set(skills)], known);
}

/** Asks the route that is least likely to refuse a signed-in caller: one with few guards, and no path to own. */
async function askSomeRoute(
  gate: Gate,
  log: TaskLog,
  contextId: string | undefined,
): Promise<Admission | undefined> {
  // What stands in for a password would count as a failed attempt to sign in.
  const routes = gate.agent.skills.all.filter(
    ({ pipeline, input }) => pipeline.route && secretNamesOf(input.schema).length === 0,
  );
  if (routes.length === 0) return undefined;
  const skills = routes.map(({ id, version }) => ({ id, version }));
  const pick = async (owner?: Owner) => {
    const filter = { agentId: gate.agent.description.id, contextId, skills, ...owner };
    const found = (await log.index.list(filter, { limit: RECENT_TASKS })).flatMap((head) => {
      const skill = gate.guardingSkill(head.skill);
      return skill && (head.callerId !== null || (contextId && skill.pipeline.isProtected))
        ? { head, skill }
        : [];
    });
    return found.sort((a, b) => a.skill.pipeline.strictness - b.skill.pipeline.strictness)[0];
  };
  const first = await pick();
  if (!first) return undefined;
  // This task may be anybody's, and the caller does not even know its id.
  return gate.askRoute(first.skill, first.head, true).catch(async (error: unknown) => {
    if (!isRefusal(error)) throw error;
    // The input was someone else's, and the route lets callers touch only their own things.
    const claimant = await first.skill.pipeline.claimantOf(error);
    const owner = claimant && ownerOf(claimant);
    const second = owner && !isSameOwner(owner, first.head) && (await pick(owner));
    return second ? unlessRefused(gate.askRoute(second.skill, second.head)) : undefined;
  });
}

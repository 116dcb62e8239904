import type { Skill } from '../../skills/execution/index.js';
import { rawOf } from '../../skills/nest/index.js';
import { userOf, type Admission } from '../../skills/pipeline/index.js';
import { isSameOwner, ownerOf, type Caller, type Owner } from '../../tasks/caller.js';
import { secretNamesOf } from '../../tasks/intake/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { SkillRef } from '../../tasks/store.js';
import { A2aError } from '../../wire/errors.js';
import { ifVisible, isRefusal, unlessRefused, type Gate } from './gate.js';

/** Among this many of the latest tasks, a listing looks for a skill or a route that can say who is calling. */
const RECENT_TASKS = 50;

export interface Lister {
  caller: Caller | undefined;
  mayList(skill: SkillRef | null): Promise<boolean>;
}

/** Whose tasks a listing shows, and of which skills. One id is several owners where only some controllers' guards find the tenant. */
export async function listersAt(gate: Gate, log: TaskLog, contextId: string | undefined): Promise<Lister[]> {
  const { description, skills } = gate.agent;
  const own = await gate.admit();
  const forget = forgetting(own.request);
  const admit = (skill: Skill | undefined): Promise<Admission | undefined> => {
    forget();
    return gate.tryAdmit(skill);
  };
  // The request is not for this skill, so whatever its guards throw only says that they know nothing.
  const callerAt = async (skill: Skill | undefined): Promise<Caller | undefined> =>
    skill && !skill.pipeline.route ? (await admit(skill).catch(() => undefined))?.caller : undefined;
  const filter = { agentId: description.id, contextId };

  let { caller: known } = own;
  for (const { callerId, skill } of known ? [] : await log.index.list(filter, { limit: RECENT_TASKS }))
    if (callerId !== null) known ??= await callerAt(gate.guardingSkill(skill));
  let onRoute = known ? undefined : await askSomeRoute(gate, log, contextId);
  known ??= onRoute?.caller;

  const callers = [known];
  const mayDiffer = gate.mayLackTenant(own.caller);
  if (known && mayDiffer && skills.all.some((one) => one.pipeline.isProtected || one.pipeline.route)) {
    const counts = await log.index.count({ ...filter, callerId: known.id });
    const used = counts.map(({ skill }) => gate.guardingSkill(skill));
    for (const skill of used) callers.push(await callerAt(skill));
    forget();
    if (own.caller && used.some((skill) => skill?.pipeline.route))
      onRoute = await askSomeRoute(gate, log, contextId, known.id).catch(unlessThrottled);
    callers.push(onRoute?.caller);
  }

  const mayList = async (caller: Caller | undefined, ref: SkillRef | null): Promise<boolean> => {
    const isCaller = (one: Admission | undefined): boolean =>
      !!one && isSameOwner(ownerOf(one.caller), ownerOf(caller));
    const skill = gate.guardingSkill(ref);
    if (!skill?.pipeline.route) {
      const admission = await admit(skill);
      return !!admission && (isCaller(admission) || (caller === own.caller && !(caller && mayDiffer)));
    }
    return caller
      ? caller === known || isCaller(onRoute)
      : !!ifVisible(skill, skill.pipeline.isProtected ? onRoute : own);
  };
  const firsts = callers.filter(
    (caller, index) => callers.findIndex((one) => isSameOwner(ownerOf(one), ownerOf(caller))) === index,
  );
  return firsts
    .filter((caller) => caller?.id === known?.id)
    .map((caller) => ({ caller, mayList: (ref) => mayList(caller, ref) }));
}

/** A guard that breaks down over one task's input, as for a deleted order, must not hide the other skills' tasks. */
function unlessThrottled(error: unknown): undefined {
  if (error instanceof A2aError && error.kind === 'TooManyRequests') throw error;
}

/** Gives a way to take back what one skill's guards have added to the request, such as a tenant, before another's run. */
function forgetting(request: object): () => void {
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

/**
 * Asks the route that is least likely to refuse a signed-in caller: one with few guards, and no path to own. With
 * `id`, it is asked only for that caller's tenant.
 */
async function askSomeRoute(
  gate: Gate,
  log: TaskLog,
  contextId: string | undefined,
  id?: string,
): Promise<Admission | undefined> {
  // What stands in for a password would count as a failed attempt to sign in.
  const routes = gate.agent.skills.all.filter(
    ({ pipeline, input }) => pipeline.route && secretNamesOf(input.schema).length === 0,
  );
  if (routes.length === 0) return undefined;
  const skills = routes.map(({ id, version }) => ({ id, version }));
  const pick = async (owner?: Owner) => {
    const filter = { agentId: gate.agent.description.id, contextId, skills, callerId: id, ...owner };
    const found = (await log.index.list(filter, { limit: RECENT_TASKS })).flatMap((head) => {
      const skill = gate.guardingSkill(head.skill);
      if (id !== undefined && head.tenant === null) return [];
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

import type { Admission } from '../../skills/pipeline/index.js';
import { isSameOwner, ownerOf, type Caller, type Owner } from '../../tasks/caller.js';
import { secretNamesOf } from '../../tasks/secrets/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { SkillRef } from '../../tasks/store.js';
import { A2aError } from '../../wire/errors.js';
import { ifVisible, isRefusal, unlessRefused, type Gate } from './gate.js';
import { mayLackTenant, SkillGuards } from './skill-guards.js';

/** Among this many of the latest tasks, a listing looks for a skill or a route that can say who is calling. */
const RECENT_TASKS = 50;

/** Finds out who is calling, for a request that names no skill. `own` is what the agent's guards have said. */
export class CallerSearch {
  private readonly guards: SkillGuards;
  /** The caller as the first guards that knew one saw it. */
  private known: Caller | undefined;
  /** What a route has said, if one was asked. */
  private onRoute: Admission | undefined;

  constructor(
    private readonly gate: Gate,
    private readonly log: TaskLog,
    private readonly contextId: string | undefined,
    private readonly own: Admission,
  ) {
    this.guards = new SkillGuards(gate);
  }

  /** The caller, once for each tenant in which it is found. One id is several owners where only some controllers' guards find the tenant. */
  async callers(): Promise<(Caller | undefined)[]> {
    const known = (this.known = this.own.caller ?? (await this.atRecentTasks()));
    if (!known) return [undefined];
    const all = [known, ...(await this.atOwnTasks(known.id))].filter((one) => one?.id === known.id);
    return all.filter(
      (caller, index) => all.findIndex((one) => isSameOwner(ownerOf(one), ownerOf(caller))) === index,
    );
  }

  /** Whether a listing shows this owner's tasks of this skill. */
  async mayList(caller: Caller | undefined, ref: SkillRef | null): Promise<boolean> {
    const { gate, own, onRoute } = this;
    const isCaller = (one: Admission | undefined): boolean =>
      !!one && isSameOwner(ownerOf(one.caller), ownerOf(caller));
    const skill = gate.guardingSkill(ref);
    if (!skill?.pipeline.route) {
      const admission = await this.guards.tryAdmit(skill);
      const isSettled = caller === own.caller && !(caller && mayLackTenant(gate, caller));
      return !!admission && (isCaller(admission) || isSettled);
    }
    return caller
      ? caller === this.known || isCaller(onRoute)
      : !!ifVisible(skill, skill.pipeline.isProtected ? onRoute : own);
  }

  /** Who is calling, according to the skills of the latest tasks, or else to one of their routes. */
  private async atRecentTasks(): Promise<Caller | undefined> {
    const { gate, log, contextId } = this;
    const filter = { agentId: gate.agent.description.id, contextId };
    for (const { callerId, skill } of await log.index.list(filter, { limit: RECENT_TASKS })) {
      const caller = callerId !== null && (await this.guards.callerAt(gate.guardingSkill(skill)));
      if (caller) return caller;
    }
    this.onRoute = await askSomeRoute(gate, log, contextId);
    return this.onRoute?.caller;
  }

  /** Who is calling, according to each skill that this id has tasks of, where they may know more of its tenant. */
  private async atOwnTasks(callerId: string): Promise<(Caller | undefined)[]> {
    const { gate, log, contextId, guards, own } = this;
    const { description, skills } = gate.agent;
    if (!mayLackTenant(gate, own.caller)) return [];
    if (!skills.all.some(({ pipeline }) => pipeline.isProtected || pipeline.route)) return [];
    const counts = await log.index.count({ agentId: description.id, contextId, callerId });
    const used = counts.map(({ skill }) => gate.guardingSkill(skill));
    const callers: (Caller | undefined)[] = [];
    for (const skill of used) callers.push(await guards.callerAt(skill));
    guards.resetRequest();
    if (own.caller && used.some((skill) => skill?.pipeline.route))
      this.onRoute = await askSomeRoute(gate, log, contextId, callerId).catch(unlessThrottled);
    return [...callers, this.onRoute?.caller];
  }
}

/** A guard that breaks down over one task's input, as for a deleted order, must not hide the other skills' tasks. */
function unlessThrottled(error: unknown): undefined {
  if (error instanceof A2aError && error.kind === 'TooManyRequests') throw error;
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

import { setImmediate as nextTurn } from 'node:timers/promises';
import { findSkill, type Agent } from '../skills/agent/index.js';
import type { Admission, Operation } from '../skills/pipeline/index.js';
import type { Skill } from '../skills/execution/index.js';
import { taskNotFound } from '../tasks/reading/index.js';
import { isTaskId } from '../tasks/format/index.js';
import type { TaskLog } from '../tasks/log/index.js';
import type { SkillRef, TaskHead } from '../tasks/store.js';
import { A2aError, type ErrorKind } from '../wire/errors.js';
import type { Call } from './operations.js';

const REFUSALS: ErrorKind[] = ['Unauthenticated', 'PermissionDenied'];
const IDS_PER_QUERY = 500;

/** Decides what one request may do. However often it is asked, each skill's guards run once. */
export class Gate {
  private readonly admissions = new Map<Skill | undefined, Promise<Admission>>();

  constructor(
    readonly agent: Agent,
    private readonly log: TaskLog,
    readonly call: Call,
    private readonly operation: Operation,
  ) {}

  /** Runs the guards of a skill or, without one, the global and agent guards. */
  admit(skill?: Skill): Promise<Admission> {
    let admission = this.admissions.get(skill);
    if (!admission) {
      const { agent, call, operation } = this;
      const skillCall = { agentId: agent.description.id, skillId: skill?.id, operation };
      admission = (skill ?? agent).pipeline.admit(call.request, call.reply, skillCall);
      this.admissions.set(skill, admission);
    }
    return admission;
  }

  /** As `admit`, but `undefined` where the guards refuse this caller, or the skill is hidden from it. */
  async tryAdmit(skill?: Skill): Promise<Admission | undefined> {
    try {
      const admission = await this.admit(skill);
      return admission.caller || skill?.description.visibility !== 'extended' ? admission : undefined;
    } catch (error) {
      if (error instanceof A2aError && REFUSALS.includes(error.kind)) return undefined;
      throw error;
    }
  }

  /** The skill whose guards cover a task. For a version that is no longer served, another version's do. */
  guardianOf(ref: SkillRef | null): Skill | undefined {
    return findSkill(this.agent, ref) ?? this.agent.skills.all.findLast(({ id }) => id === ref?.id);
  }

  /** A task that belongs to another caller, or whose guards forbid this one, does not exist. */
  async openTask(id: string): Promise<{ head: TaskHead; admission: Admission }> {
    const head = await this.log.head(id);
    if (!head || !this.isOurs(head)) {
      await this.admit();
      throw taskNotFound();
    }
    const admission = await this.admit(this.guardianOf(head.skill)).catch((error: unknown) => {
      throw error instanceof A2aError && error.kind === 'PermissionDenied' ? taskNotFound() : error;
    });
    if (!mayOpen(head, admission)) throw taskNotFound();
    return { head, admission };
  }

  /** Those of the tasks that this caller may read. */
  async readable(ids: string[]): Promise<string[]> {
    const asked = [...new Set(ids)].filter(isTaskId);
    const readable = new Set<string>();
    for (let start = 0; start < asked.length; start += IDS_PER_QUERY) {
      // A request can hold some 400,000 ids, and a synchronous store would keep the process to itself.
      if (start > 0) await nextTurn();
      for (const head of await this.log.index.heads(asked.slice(start, start + IDS_PER_QUERY))) {
        const admission = this.isOurs(head) && (await this.tryAdmit(this.guardianOf(head.skill)));
        if (admission && mayOpen(head, admission)) readable.add(head.id);
      }
    }
    return asked.filter((id) => readable.has(id));
  }

  private isOurs({ agentId }: TaskHead): boolean {
    return agentId === this.agent.description.id;
  }
}

function mayOpen({ callerId }: TaskHead, { caller }: Admission): boolean {
  return callerId === null || callerId === caller?.id;
}

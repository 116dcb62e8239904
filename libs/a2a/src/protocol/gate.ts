import { setImmediate as nextTurn } from 'node:timers/promises';
import { findSkill, type Agent } from '../skills/agent/index.js';
import type { Admission, Operation } from '../skills/pipeline/index.js';
import type { Skill } from '../skills/execution/index.js';
import { isSameOwner, ownerOf } from '../tasks/caller.js';
import { taskNotFound } from '../tasks/reading/index.js';
import { isTaskId } from '../tasks/format/index.js';
import type { TaskLog } from '../tasks/log/index.js';
import { rejection } from '../tasks/intake/index.js';
import type { TaskFold } from '../tasks/state/index.js';
import type { SkillRef, TaskHead } from '../tasks/store.js';
import { A2aError, type ErrorKind } from '../wire/errors.js';
import type { JsonValue } from '../wire/json.js';
import type { Part } from '../wire/types.js';
import { Admissions } from './admissions.js';
import type { Call } from './operations.js';

const REFUSALS: ErrorKind[] = ['Unauthenticated', 'PermissionDenied'];
const IDS_PER_QUERY = 500;

/** Decides what one request may do. */
export class Gate {
  private readonly admissions: Admissions;

  constructor(
    readonly agent: Agent,
    private readonly log: TaskLog,
    readonly call: Call,
    operation: Operation,
  ) {
    this.admissions = new Admissions(agent, call, operation);
  }

  /** Says that the request is a message, whose data guards are to see. */
  receive(parts: readonly Part[]): void {
    this.admissions.parts = parts;
  }

  /**
   * Runs the guards of a skill, as far as they can run, or without one the global and agent guards.
   * `input` is the skill's input, where that is not the message's own data.
   */
  admit(skill?: Skill, input?: JsonValue): Promise<Admission> {
    return this.admissions.forMessage(skill, input);
  }

  /** As `admit`, but `undefined` where the guards refuse this caller, or the skill is hidden from it. */
  async tryAdmit(skill?: Skill, input?: JsonValue): Promise<Admission | undefined> {
    return ifVisible(skill, await unlessRefused(this.admit(skill, input)));
  }

  /** The last word before a message is stored: the guards have seen the input as it now stands. */
  async admitInput(skill: Skill, input: JsonValue | undefined): Promise<Admission> {
    const admission = await this.admissions.forInput(skill, input);
    if (admission.unguarded && !admission.caller) throw rejection(admission.unguarded);
    return admission;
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
    const admission = await this.admitTo(head, true).catch((error: unknown) => {
      throw error instanceof A2aError && error.kind === 'PermissionDenied' ? taskNotFound() : error;
    });
    if (!mayOpen(head, admission)) throw taskNotFound();
    return { head, admission };
  }

  /** As `openTask`, but `undefined` where that would refuse the caller. */
  tryOpen(head: TaskHead): Promise<Admission | undefined> {
    return this.tryAdmitTo(head, true);
  }

  /** Whether a listing may hold tasks of this skill. Those of a route are judged one by one, in `mayShow`. */
  async mayList(ref: SkillRef | null): Promise<boolean> {
    const skill = this.guardianOf(ref);
    return skill?.pipeline.readsInput || (await this.tryAdmit(skill)) !== undefined;
  }

  /** Whether a listing may hold this task, which is the caller's own and of a skill that it `mayList`. */
  async mayShow({ skill: ref, data }: TaskFold): Promise<boolean> {
    const skill = this.guardianOf(ref);
    if (!skill?.pipeline.readsInput) return true;
    return ifVisible(skill, await unlessRefused(this.admissions.forStored(skill, data))) !== undefined;
  }

  /** Those of the tasks that this caller may read. */
  async readable(ids: string[]): Promise<string[]> {
    const asked = [...new Set(ids)].filter(isTaskId);
    const readable = new Set<string>();
    for (let start = 0; start < asked.length; start += IDS_PER_QUERY) {
      // A request can hold some 400,000 ids, and a synchronous store would keep the process to itself.
      if (start > 0) await nextTurn();
      for (const head of await this.log.index.heads(asked.slice(start, start + IDS_PER_QUERY)))
        if (await this.tryAdmitTo(head, false)) readable.add(head.id);
    }
    return asked.filter((id) => readable.has(id));
  }

  private async tryAdmitTo(head: TaskHead, isAddressed: boolean): Promise<Admission | undefined> {
    const admission = this.isOurs(head) ? await unlessRefused(this.admitTo(head, isAddressed)) : undefined;
    return admission && mayOpen(head, admission)
      ? ifVisible(this.guardianOf(head.skill), admission)
      : undefined;
  }

  /** `isAddressed` says that the request's message, if it has one, is for this task. */
  private async admitTo(head: TaskHead, isAddressed: boolean): Promise<Admission> {
    const skill = this.guardianOf(head.skill);
    if (!skill?.pipeline.readsInput) return this.admit(skill);
    const fold = await this.log.load(head);
    const isCorrection =
      isAddressed && fold?.question?.kind === 'input' && this.admissions.dataFor(skill) !== undefined;
    if (isCorrection) {
      // The stored input decides only whether a refused correction is told so, or finds no task.
      const admission = await unlessRefused(this.admit(skill));
      if (admission && mayOpen(head, admission)) return admission;
    }
    return this.admissions.forStored(skill, fold?.data);
  }

  private isOurs({ agentId }: TaskHead): boolean {
    return agentId === this.agent.description.id;
  }
}

function mayOpen(head: TaskHead, { caller }: Admission): boolean {
  return head.callerId === null || isSameOwner(head, ownerOf(caller));
}

function ifVisible(skill: Skill | undefined, admission: Admission | undefined): Admission | undefined {
  return admission?.caller || skill?.description.visibility !== 'extended' ? admission : undefined;
}

function unlessRefused(admission: Promise<Admission>): Promise<Admission | undefined> {
  return admission.catch((error: unknown) => {
    if (error instanceof A2aError && REFUSALS.includes(error.kind)) return undefined;
    throw error;
  });
}

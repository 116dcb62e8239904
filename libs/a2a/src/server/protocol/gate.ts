import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { findSkill, type Agent } from '../../skills/agent/index.js';
import type { Admission, Operation } from '../../skills/pipeline/index.js';
import type { Skill } from '../../skills/execution/index.js';
import { blanked } from '../../skills/route/index.js';
import { isSameOwner, ownerOf } from '../../tasks/caller.js';
import { taskNotFound } from '../../tasks/reading/index.js';
import { isTaskId } from '../../tasks/format/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import { rejection } from '../../tasks/intake/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import type { SkillRef, TaskHead } from '../../tasks/store.js';
import { A2aError, type ErrorKind } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { Admissions } from './admissions.js';
import type { Call } from './operations.js';

const REFUSALS: ErrorKind[] = ['Unauthenticated', 'PermissionDenied'];
const IDS_PER_QUERY = 500;

/** Decides what one request may do. */
export class Gate {
  private readonly admissions: Admissions;
  /** What a route has said of who is calling, which holds for all of its tasks. */
  private readonly signIns = new Map<Skill, Promise<Admission>>();
  private run: Promise<unknown> | undefined;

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

  /** Says which task the message is for. */
  setTask({ input }: TaskFold): void {
    this.admissions.earlier = input.parts;
  }

  /** The message has started a run, which answers the request to its route. */
  keepOpenUntil(run: Promise<unknown> | undefined): void {
    this.run = run;
  }

  close(): void {
    if (this.run) void this.run.then(() => this.admissions.close());
    else this.admissions.close();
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

  /** Whether the agent's guards, or else the skill's, identify the caller. Only then does an extended skill exist. */
  async isIdentified(skill: Skill | undefined): Promise<boolean> {
    return ((await this.tryAdmit())?.caller ?? (await this.tryAdmit(skill))?.caller) !== undefined;
  }

  /** The last check before a message is stored, so that the guards have seen the input as it now stands. */
  async admitInput(skill: Skill, input: JsonValue | undefined): Promise<Admission> {
    const admission = await this.admissions.forInput(skill, input);
    if (admission.unguarded && !admission.caller) throw rejection(admission.unguarded);
    return admission;
  }

  /** The skill whose guards cover a task. For a version that is no longer served, another version's do. */
  guardingSkill(ref: SkillRef | null): Skill | undefined {
    return findSkill(this.agent, ref) ?? this.agent.skills.all.findLast(({ id }) => id === ref?.id);
  }

  /** A task that belongs to another caller, or whose guards forbid this one, does not exist. */
  async openTask(id: string): Promise<{ head: TaskHead; admission: Admission }> {
    const head = await this.log.head(id);
    if (!head || !this.isOurs(head)) {
      await this.admit();
      throw taskNotFound();
    }
    const admission = await this.admitTo(head, this.admissions.parts !== undefined).catch(
      (error: unknown) => {
        throw error instanceof A2aError && error.kind === 'PermissionDenied' ? taskNotFound() : error;
      },
    );
    if (!mayOpen(head, admission)) throw taskNotFound();
    return { head, admission };
  }

  /** As `openTask`, but `undefined` where that would refuse the caller. */
  async tryOpen(head: TaskHead): Promise<Admission | undefined> {
    const admission = this.isOurs(head) ? await unlessRefused(this.admitTo(head, false)) : undefined;
    return admission && mayOpen(head, admission)
      ? ifVisible(this.guardingSkill(head.skill), admission)
      : undefined;
  }

  /** Those of the tasks that this caller may read. */
  async readable(ids: string[]): Promise<string[]> {
    const asked = [...new Set(ids)].filter(isTaskId);
    const readable = new Set<string>();
    for (let start = 0; start < asked.length; start += IDS_PER_QUERY) {
      // A request can hold some 400,000 ids, and a synchronous store would keep the process to itself.
      if (start > 0) await nextTurn();
      for (const head of await this.log.index.heads(asked.slice(start, start + IDS_PER_QUERY)))
        if (await this.tryOpen(head)) readable.add(head.id);
    }
    return asked.filter((id) => readable.has(id));
  }

  /** `isAddressed` says that the request is a message for this task, and so goes to the task's route in any case. */
  private async admitTo(head: TaskHead, isAddressed: boolean): Promise<Admission> {
    const skill = this.guardingSkill(head.skill);
    if (!skill?.pipeline.route) return this.admit(skill);
    if (!isAddressed) {
      const own = await unlessRefused(this.admit());
      // The route may also be what knows the caller's tenant.
      const isSettled = own?.caller
        ? mayOpen(head, own) || own.caller.id !== head.callerId
        : head.callerId === null && !skill.pipeline.isProtected;
      if (own && isSettled) return own;
      return this.askRoute(skill, head);
    }
    const fold = await this.log.load(head);
    if (fold) this.setTask(fold);
    const { question } = fold ?? {};
    if (question?.kind === 'input' && !question.forSecrets && this.admissions.dataFor(skill) !== undefined) {
      // The stored input decides only whether a refused correction is told so, or finds no task.
      const admission = await unlessRefused(this.admit(skill));
      if (admission && mayOpen(head, admission)) return admission;
    }
    if (
      head.callerId !== null &&
      !isDeepStrictEqual(blanked(fold?.data, skill.pipeline.route.input.layout), fold?.data)
    ) {
      const reader = await this.admitTo(head, false);
      if (!mayOpen(head, reader)) return reader;
    }
    return this.admissions.forStored(skill, fold?.data);
  }

  /**
   * Has a route's protection say who is calling, by a request with a task's input that never reaches the handler.
   * What is blank in it is sent only for a caller who has signed in as the task's owner without it.
   */
  async askRoute(skill: Skill, head: TaskHead, onlyPath = false): Promise<Admission> {
    const known = this.signIns.get(skill);
    if (known) return known;
    const { pipeline } = skill;
    const data = (await this.log.load(head))?.data;
    const sent = pipeline.route && blanked(data, pipeline.route.input.layout, onlyPath);
    const asked = this.admissions.forStored(skill, sent).catch(async (error: unknown) => {
      const claimant = await pipeline.claimantOf(error);
      if (claimant && isSameOwner(ownerOf(claimant), head)) return this.admissions.forStored(skill, data);
      if (error instanceof A2aError || isDeepStrictEqual(sent, data)) throw error;
      // A guard that fails on a blank has not let the caller in.
      throw Object.assign(new A2aError('PermissionDenied', 'Forbidden'), { cause: error });
    });
    const isAboutCaller = await asked.then(
      ({ unguarded }) => !unguarded,
      (error: unknown) => error instanceof A2aError && error.kind === 'Unauthenticated',
    );
    if (isAboutCaller) this.signIns.set(skill, asked);
    return asked;
  }

  private isOurs({ agentId }: TaskHead): boolean {
    return agentId === this.agent.description.id;
  }
}

function mayOpen(head: TaskHead, { caller }: Admission): boolean {
  return head.callerId === null || isSameOwner(head, ownerOf(caller));
}

export function ifVisible(skill: Skill | undefined, admission: Admission | undefined): Admission | undefined {
  return admission?.caller || skill?.description.visibility !== 'extended' ? admission : undefined;
}

export function isRefusal(error: unknown): boolean {
  return error instanceof A2aError && REFUSALS.includes(error.kind);
}

export function unlessRefused(admission: Promise<Admission>): Promise<Admission | undefined> {
  return admission.catch((error: unknown) => {
    if (isRefusal(error)) return undefined;
    throw error;
  });
}

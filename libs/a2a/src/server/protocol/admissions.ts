import { isDeepStrictEqual } from 'node:util';
import { findData, valueOf } from '../../content/find-data.js';
import type { Agent } from '../../skills/agent/index.js';
import type { Skill } from '../../skills/execution/index.js';
import { LiveCall, withInputOnBody, type Admission, type Operation } from '../../skills/pipeline/index.js';
import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import type { Call } from './operations.js';

interface GuardRun {
  input: JsonValue | undefined;
  files: Part[];
  skillCall: LiveCall;
  admission: Promise<Admission>;
}

/** Runs guards for one request: a skill's once, however often it is asked, and a route's once for each input. */
export class Admissions {
  /** The message, if the request is one. */
  parts: readonly Part[] | undefined;
  /** The input of the task that the request is about, whose files count unless the message has its own. */
  earlier: readonly Part[] = [];
  private isClosed = false;
  private readonly judged = new Map<Skill | undefined, GuardRun[]>();

  constructor(
    private readonly agent: Agent,
    private readonly call: Call,
    private readonly operation: Operation,
  ) {}

  /** The message's data, as far as it can be had with no download and no model. */
  dataFor(skill: Skill | undefined): JsonValue | undefined {
    if (!this.parts) return undefined;
    if (skill) return skill.input.peek(this.parts);
    return valueOf(findData(this.parts, this.agent.limits));
  }

  forMessage(skill: Skill | undefined, given: JsonValue | undefined): Promise<Admission> {
    const data = (): JsonValue | undefined => (given === undefined ? this.dataFor(skill) : given);
    if (!skill?.pipeline.route) return this.judged.get(skill)?.[0]?.admission ?? this.run(skill, given, data);
    const input = data();
    return this.cached(skill, input) ?? this.run(skill, input, () => input);
  }

  forStored(skill: Skill, input: JsonValue | undefined): Promise<Admission> {
    return this.cached(skill, input) ?? this.run(skill, input, () => this.dataFor(skill));
  }

  async forInput(skill: Skill, input: JsonValue | undefined): Promise<Admission> {
    if (skill.pipeline.route) return this.cached(skill, input) ?? this.run(skill, input, () => input);
    const admission = await this.forMessage(skill, undefined);
    // A guard that has looked at the data must see the input, where a file or a model has made that something else.
    const isUnseen = input !== undefined && this.judged.get(skill)?.[0]?.skillCall.sawOtherThan(input);
    return isUnseen ? this.run(skill, input, () => input) : admission;
  }

  /** Ends the requests to routes that have led to no result. */
  close(): void {
    this.isClosed = true;
    for (const [skill, judged] of this.judged) if (skill?.pipeline.route) judged.forEach(leave);
  }

  private filesFor(skill: Skill | undefined): Part[] {
    if (!skill?.pipeline.route?.uploads) return [];
    const own = skill.input.files(this.parts ?? []);
    return own.length > 0 ? own : skill.input.files(this.earlier);
  }

  private cached(skill: Skill, input: JsonValue | undefined): Promise<Admission> | undefined {
    const files = this.filesFor(skill);
    const isSame = (one: GuardRun): boolean =>
      isDeepStrictEqual(one.input, input) && isDeepStrictEqual(one.files, files);
    return this.judged.get(skill)?.find(isSame)?.admission;
  }

  private run(
    skill: Skill | undefined,
    input: JsonValue | undefined,
    data: () => JsonValue | undefined,
  ): Promise<Admission> {
    const { agent, call, operation } = this;
    const skillCall = new LiveCall(agent.description.id, skill?.id, operation, call.protocol, data);
    const files = this.filesFor(skill);
    const sent = skill?.pipeline.route && { input, files: skill.input.uploads(files) };
    const admission = withInputOnBody(call.request, sent ? undefined : skill?.input.schema, skillCall, () =>
      (skill ?? agent).pipeline.admit(call.request, call.reply, skillCall, sent),
    );
    const judged = { input, files, skillCall, admission };
    this.judged.set(skill, [judged, ...(this.judged.get(skill) ?? [])]);
    if (this.isClosed) leave(judged);
    return admission;
  }
}

/** 202 says that the request was let in, and that its handler has not answered it. */
function leave({ admission }: GuardRun): void {
  admission.then(({ onRoute }) => onRoute?.visit.leave(202)).catch(() => undefined);
}

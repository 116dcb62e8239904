import { isDeepStrictEqual } from 'node:util';
import { findData } from '../content/find-data.js';
import type { Agent } from '../skills/agent/index.js';
import type { Skill } from '../skills/execution/index.js';
import { LiveCall, type Admission, type Operation } from '../skills/pipeline/index.js';
import type { JsonValue } from '../wire/json.js';
import type { Part } from '../wire/types.js';
import type { Call } from './operations.js';

/** A message shows guards a few inputs at most. A listing shows many, and asks about none again. */
const REMEMBERED = 4;

interface Judged {
  input: JsonValue | undefined;
  skillCall: LiveCall;
  admission: Promise<Admission>;
}

/** Runs guards for one request: a skill's once, however often it is asked, and a route's once for each input. */
export class Admissions {
  /** The message, if the request is one. */
  parts: readonly Part[] | undefined;
  private readonly judged = new Map<Skill | undefined, Judged[]>();

  constructor(
    private readonly agent: Agent,
    private readonly call: Call,
    private readonly operation: Operation,
  ) {}

  /** The message's data, as far as it can be had with no download and no model. */
  dataFor(skill: Skill | undefined): JsonValue | undefined {
    if (!this.parts) return undefined;
    if (skill) return skill.input.peek(this.parts);
    const found = findData(this.parts, this.agent.limits);
    return found?.problem === undefined ? found?.value : undefined;
  }

  forMessage(skill: Skill | undefined, given: JsonValue | undefined): Promise<Admission> {
    const data = (): JsonValue | undefined => (given === undefined ? this.dataFor(skill) : given);
    if (!skill?.pipeline.readsInput)
      return this.judged.get(skill)?.[0]?.admission ?? this.run(skill, given, data);
    const input = data();
    return this.recall(skill, input) ?? this.run(skill, input, () => input);
  }

  forStored(skill: Skill, input: JsonValue | undefined): Promise<Admission> {
    return this.recall(skill, input) ?? this.run(skill, input, () => this.dataFor(skill));
  }

  async forInput(skill: Skill, input: JsonValue | undefined): Promise<Admission> {
    if (skill.pipeline.readsInput) return this.recall(skill, input) ?? this.run(skill, input, () => input);
    const admission = await this.forMessage(skill, undefined);
    // A guard that has looked at the data must see the input, where a file or a model has made that something else.
    const isNews = input !== undefined && this.judged.get(skill)?.[0]?.skillCall.sawOtherThan(input);
    return isNews ? this.run(skill, input, () => input) : admission;
  }

  private recall(skill: Skill, input: JsonValue | undefined): Promise<Admission> | undefined {
    return this.judged.get(skill)?.find((one) => isDeepStrictEqual(one.input, input))?.admission;
  }

  private run(
    skill: Skill | undefined,
    input: JsonValue | undefined,
    data: () => JsonValue | undefined,
  ): Promise<Admission> {
    const { agent, call, operation } = this;
    const skillCall = new LiveCall(agent.description.id, skill?.id, operation, call.protocol, data);
    const admission = (skill ?? agent).pipeline.admit(call.request, call.reply, skillCall, input);
    const earlier = this.judged.get(skill)?.slice(0, REMEMBERED - 1) ?? [];
    this.judged.set(skill, [{ input, skillCall, admission }, ...earlier]);
    return admission;
  }
}

import type { Content } from '../content/content.js';
import type { InputOf, OutputOf, Schema } from '../contracts/index.js';
import { checkKnown } from '../platform/settings/known-options.js';
import type { AgentReply } from './replies/reply.js';

/** What a caller knows about one version of another agent's skill. */
export interface SkillContract<
  Input extends Schema | undefined = Schema | undefined,
  Output extends Schema | undefined = Schema | undefined,
> {
  readonly id: string;
  readonly version: number;
  readonly input: Input;
  readonly output: Output;
}

/** What `call` takes after the skill: its data or, where it has no input schema, text and files if any. */
export type CallArguments<Input, Options> = Input extends Schema
  ? [input: InputOf<Input>, options?: Options]
  : [content?: Content, options?: Options];

/** What `call` gives: the skill's data or, where it has no output schema, the whole reply. */
export type CallResult<Output> = Output extends Schema ? OutputOf<Output> : AgentReply;

/**
 * Describes a skill for `AgentClient.call`. `version` is 1 by default.
 *
 * @example
 * ```ts
 * const scoreLead = defineSkill({ id: 'score-lead', input: Lead, output: LeadScore });
 * const { score } = await sales.call(scoreLead, lead);
 * ```
 */
export function defineSkill<
  const Input extends Schema | undefined = undefined,
  const Output extends Schema | undefined = undefined,
>(skill: {
  id: string;
  version?: number;
  input?: Input;
  output?: Output;
}): SkillContract<NoInfer<Input>, NoInfer<Output>> {
  checkKnown(skill, { id: true, version: true, input: true, output: true }, 'defineSkill');
  const { id, version = 1, input, output } = skill;
  return { id, version, input: input as Input, output: output as Output };
}

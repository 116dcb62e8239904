import type { CanActivate, Type } from '@nestjs/common';
import type { CardFields } from '../../wire/card.js';
import type { SkillRouter } from '../routing/index.js';

/** An agent's options, apart from its bindings. */
export interface AgentSettings {
  name: string;
  /** What the agent does, for the people and the models that choose it. */
  description: string;
  /** Scopes stored tasks and names media types, so keep it. Default: `name` in kebab case. */
  id?: string;
  /** Default: `'1.0.0'`. */
  version?: string;
  /** Absolute: the app's global prefix does not apply. Default: `'/a2a'`. */
  path?: string;
  /** Also serves this agent's card at the origin's `/.well-known/`. Default: true for a sole agent. */
  primary?: boolean;
  /** The modules whose controllers and providers hold this agent's skills. Default: every module. */
  include?: Type[];
  /** Nest guards for every operation of this agent. They run after the global ones and before a skill's. */
  guards?: (CanActivate | Type<CanActivate>)[];
  /** Metadata such as `Public()` for the operations that belong to no skill: listing, routing, the extended card. */
  decorators?: MethodDecorator[];
  /** Picks the skill for a message that no rule could place, and may read data from words. A class is injected. */
  router?: Type<SkillRouter> | SkillRouter;
  /**
   * Which messages with a context and no task id go to the one question that is open there: those that validly
   * answer it, or with `'always'` all, free text too. Default: `'valid'`.
   */
  answersWithoutTaskId?: 'valid' | 'always';
  /** `'reject'` fails the request where `'ask'` puts a question. Default: `'ask'`. */
  onInvalidInput?: 'ask' | 'reject';
  /** Repeats the `response` artifact's parts in the completed status, for callers that read only that. */
  resultInStatus?: boolean;
  /** Something outside the app, such as a gateway, checks callers, so start-up does not stop for want of a check here. */
  open?: boolean;
  /** More fields for the card. */
  card?: CardFields;
}

export type ResolvedAgent = AgentSettings &
  Required<Pick<AgentSettings, 'id' | 'version' | 'path' | 'primary'>>;

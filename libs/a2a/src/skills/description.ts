import type { CardFields, CardSkill } from '../wire/card.js';
import type { TypedSchema } from '../wire/extensions/media-type-schemas.js';

/** One version of a skill, as callers may know it. */
export interface SkillDescription extends CardSkill {
  version: number;
  inputModes: string[];
  outputModes: string[];
  visibility: 'public' | 'extended';
  input?: TypedSchema;
  output?: TypedSchema;
}

/** An agent, as callers may know it. */
export interface AgentDescription {
  id: string;
  name: string;
  description: string;
  version: string;
  /** Starts with a slash and ends with none, so the root is `''`. */
  path: string;
  primary: boolean;
  card: CardFields;
  /** Every version of every skill, in the order of declaration, and lowest version first within a skill. */
  skills: SkillDescription[];
}

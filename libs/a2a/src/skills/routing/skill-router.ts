import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message } from '../../wire/types.js';

/** A skill that a router may pick. */
export interface RoutableSkill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
  /** The JSON Schema of its input, if it takes data. */
  inputSchema: JsonObject | undefined;
}

/** A router's choice. */
export interface Route {
  skillId: string;
  /** The input, as the router read it from the message. It is validated like a caller's. */
  data?: JsonValue;
}

/** Picks the skill for a message that no rule could place. The place for a language model. */
export interface SkillRouter {
  /** `skills` are those that this caller may see. `undefined` leaves the message to the default skill. */
  route(message: Message, skills: RoutableSkill[]): Route | undefined | Promise<Route | undefined>;
}

import type { Caller } from '../../tasks/caller.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message } from '../../wire/types.js';
import type { ExtractRequest } from '../../tasks/intake/index.js';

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

/** What a router may know beside the message. */
export interface RouterContext {
  /** As the guards that have run so far identified it. */
  caller: Caller | undefined;
  /** Aborts when the caller leaves, or the app closes. */
  signal: AbortSignal;
  /** This caller's earlier messages in this context and the agent's replies, oldest first, without the message at hand. */
  conversation(): Promise<Message[]>;
}

/** Reads messages that no rule could. The place for a language model. */
export interface SkillRouter {
  /** `skills` are those that this caller may see. `undefined` leaves the message to the default skill. */
  route(
    message: Message,
    skills: RoutableSkill[],
    context?: RouterContext,
  ): Route | undefined | Promise<Route | undefined>;
  /** Turns words into data, which is then validated like a caller's. `undefined` asks the caller again. */
  extract?(
    request: ExtractRequest,
    context: RouterContext,
  ): JsonValue | undefined | Promise<JsonValue | undefined>;
}

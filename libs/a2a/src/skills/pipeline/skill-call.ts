import { isDeepStrictEqual } from 'node:util';
import type { ArgumentsHost } from '@nestjs/common';
import { jsonCopy, type JsonValue } from '../../wire/json.js';

/** The protocol's operations, by their A2A 1.0 names. */
export type Operation =
  | 'SendMessage'
  | 'SendStreamingMessage'
  | 'GetTask'
  | 'ListTasks'
  | 'CancelTask'
  | 'SubscribeToTask'
  | 'CreateTaskPushNotificationConfig'
  | 'GetTaskPushNotificationConfig'
  | 'ListTaskPushNotificationConfigs'
  | 'DeleteTaskPushNotificationConfig'
  | 'GetExtendedAgentCard';

/** What a guard, an interceptor or a filter is running for. */
export interface SkillCall {
  agentId: string;
  /** Absent where there is no skill: a listing, the router, an unknown task, the extended card. */
  skillId: string | undefined;
  /** Over MCP, the nearest A2A operation. */
  operation: Operation;
  /** What the caller speaks. */
  readonly protocol?: 'a2a' | 'mcp';
  /** The message's data, or what a router read from its words. It is not validated yet. */
  readonly data?: JsonValue;
}

/** A call whose data is looked for only if someone asks, and so stays out of a log that prints the call. */
export class LiveCall implements SkillCall {
  readonly #protocol: SkillCall['protocol'];
  readonly #find: () => JsonValue | undefined;
  #found: { data: JsonValue | undefined } | undefined;

  constructor(
    readonly agentId: string,
    readonly skillId: string | undefined,
    readonly operation: Operation,
    protocol: SkillCall['protocol'],
    find: () => JsonValue | undefined,
  ) {
    this.#protocol = protocol;
    this.#find = find;
  }

  get protocol(): 'a2a' | 'mcp' {
    return this.#protocol ?? 'a2a';
  }

  /** A copy, so that a guard cannot change what is stored. */
  get data(): JsonValue | undefined {
    return (this.#found ??= { data: jsonCopy(this.#find()) }).data;
  }

  /** Whether a guard has read `data`, and got something other than this. */
  sawOtherThan(input: JsonValue): boolean {
    return this.#found !== undefined && !isDeepStrictEqual(this.#found.data, input);
  }
}

/**
 * Tells a guard, an interceptor or a filter which A2A call it runs for. `undefined` outside A2A.
 *
 * @example
 * ```ts
 * canActivate(context: ExecutionContext) {
 *   return skillCall(context)?.operation !== 'CancelTask';
 * }
 * ```
 */
export function skillCall(context: ArgumentsHost): SkillCall | undefined {
  // Where an HTTP route has `next`.
  const argument: unknown = context.getArgByIndex(2);
  return argument instanceof LiveCall ? argument : undefined;
}

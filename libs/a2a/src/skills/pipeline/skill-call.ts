import type { ArgumentsHost } from '@nestjs/common';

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
  operation: Operation;
}

/** The third of a context's arguments, where an HTTP route has `next`. */
export class SkillCallArgument {
  constructor(readonly call: SkillCall | undefined) {}
}

/** Tells a guard, an interceptor or a filter which A2A call it runs for. `undefined` outside A2A. */
export function skillCall(context: ArgumentsHost): SkillCall | undefined {
  const argument: unknown = context.getArgByIndex(2);
  return argument instanceof SkillCallArgument ? argument.call : undefined;
}

import type { ProtocolVersion } from './types.js';

/** Each operation's JSON-RPC method in 0.3. In 1.0 the method is the operation's name. */
const LEGACY_METHODS = {
  SendMessage: 'message/send',
  SendStreamingMessage: 'message/stream',
  GetTask: 'tasks/get',
  ListTasks: 'tasks/list',
  CancelTask: 'tasks/cancel',
  SubscribeToTask: 'tasks/resubscribe',
  CreateTaskPushNotificationConfig: 'tasks/pushNotificationConfig/set',
  GetTaskPushNotificationConfig: 'tasks/pushNotificationConfig/get',
  ListTaskPushNotificationConfigs: 'tasks/pushNotificationConfig/list',
  DeleteTaskPushNotificationConfig: 'tasks/pushNotificationConfig/delete',
  GetExtendedAgentCard: 'agent/getAuthenticatedExtendedCard',
};

type Operation = keyof typeof LEGACY_METHODS;

/** What a method name or a route stands for. */
export interface Method {
  operation: Operation;
  version: ProtocolVersion;
}

export function methodName({ operation, version }: Method): string {
  return version === '1.0' ? operation : LEGACY_METHODS[operation];
}

export const JSON_RPC_METHODS: ReadonlyMap<string, Method> = new Map(
  (Object.keys(LEGACY_METHODS) as Operation[])
    .flatMap((operation): Method[] => [
      { operation, version: '1.0' },
      { operation, version: '0.3' },
    ])
    .map((method) => [methodName(method), method]),
);

export interface RestRoute extends Method {
  verb: 'GET' | 'POST' | 'DELETE';
  /** Below the agent's path. Each `{name}` is a field of the request. */
  template: string;
}

const ROUTES: [RestRoute['verb'], string, Operation][] = [
  ['POST', '/message:send', 'SendMessage'],
  ['POST', '/message:stream', 'SendStreamingMessage'],
  ['POST', '/tasks/{id}:cancel', 'CancelTask'],
  // The spec's text says POST and its protobuf says GET.
  ['POST', '/tasks/{id}:subscribe', 'SubscribeToTask'],
  ['GET', '/tasks/{id}:subscribe', 'SubscribeToTask'],
  ['GET', '/tasks/{id}', 'GetTask'],
  ['GET', '/tasks', 'ListTasks'],
  ['POST', '/tasks/{taskId}/pushNotificationConfigs', 'CreateTaskPushNotificationConfig'],
  ['GET', '/tasks/{taskId}/pushNotificationConfigs', 'ListTaskPushNotificationConfigs'],
  ['GET', '/tasks/{taskId}/pushNotificationConfigs/{id}', 'GetTaskPushNotificationConfig'],
  ['DELETE', '/tasks/{taskId}/pushNotificationConfigs/{id}', 'DeleteTaskPushNotificationConfig'],
  ['GET', '/extendedAgentCard', 'GetExtendedAgentCard'],
];

function under(prefix: string, version: ProtocolVersion): RestRoute[] {
  return ROUTES.map(([verb, template, operation]) => ({
    verb,
    template: prefix + template,
    operation,
    version,
  }));
}

/** The first that matches counts, so `v1` is taken for a version before it is taken for a tenant. */
export const REST_ROUTES: readonly RestRoute[] = [
  ...under('', '1.0'),
  ...under('/v1', '0.3'),
  { verb: 'GET', template: '/v1/card', operation: 'GetExtendedAgentCard', version: '0.3' },
  ...under('/{tenant}', '1.0'),
];

import { randomUUID } from 'node:crypto';
import * as pb from '@a2a-js/sdk';
import {
  ClientFactory,
  JsonRpcTransportFactory,
  RestTransportFactory,
  type Client,
} from '@a2a-js/sdk/client';
import { GrpcTransportFactory } from '@a2a-js/sdk/client/grpc';
import { status } from '@grpc/grpc-js';
import type { Part, Task, TaskEvent } from 'nest-a2a';
import { grpcBinding } from 'nest-a2a/grpc';
import { startApp, type AppSetup, type TestApp } from './app.js';

export const BINDINGS = ['JSONRPC', 'HTTP+JSON', 'GRPC'] as const;
export type Binding = (typeof BINDINGS)[number];

/** An app whose one agent also serves gRPC, and may connect to this machine's test servers. */
export function startOnAllBindings({ agent, options, ...setup }: AppSetup): Promise<TestApp> {
  return startApp({
    ...setup,
    agent: { grpc: grpcBinding({ address: '127.0.0.1:0' }), ...agent },
    options: { outbound: { allow: ['127.0.0.1'] }, ...options },
  });
}

const AS_IT_IS = { toJSON: (value: unknown) => value };
const SENT = { toJSON: (value: any) => ('messageId' in value ? pb.Message : pb.Task).toJSON(value) };

/** Each unary operation's method in the official client, with the codecs of its request and its result. */
const UNARY = {
  SendMessage: ['sendMessage', pb.SendMessageRequest, SENT],
  GetTask: ['getTask', pb.GetTaskRequest, pb.Task],
  ListTasks: ['listTasks', pb.ListTasksRequest, pb.ListTasksResponse],
  CancelTask: ['cancelTask', pb.CancelTaskRequest, pb.Task],
  CreateTaskPushNotificationConfig: [
    'createTaskPushNotificationConfig',
    pb.TaskPushNotificationConfig,
    pb.TaskPushNotificationConfig,
  ],
  GetTaskPushNotificationConfig: [
    'getTaskPushNotificationConfig',
    pb.GetTaskPushNotificationConfigRequest,
    pb.TaskPushNotificationConfig,
  ],
  ListTaskPushNotificationConfigs: [
    'listTaskPushNotificationConfig',
    pb.ListTaskPushNotificationConfigsRequest,
    pb.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: [
    'deleteTaskPushNotificationConfig',
    pb.DeleteTaskPushNotificationConfigRequest,
    AS_IT_IS,
  ],
} as const;

/** The official client on one binding, taking and giving 1.0 JSON. */
export class OfficialClient {
  private constructor(
    readonly sdk: Client,
    private readonly headers: Record<string, string> = {},
  ) {}

  /** Finds the binding through the agent's card, as any caller would. */
  static async connect(agentUrl: string, binding: Binding): Promise<OfficialClient> {
    return new OfficialClient(await OfficialClient.factory(binding).createFromUrl(`${agentUrl}/`));
  }

  static async forCard(card: any, binding: Binding): Promise<OfficialClient> {
    return new OfficialClient(await OfficialClient.factory(binding).createFromAgentCard(card));
  }

  private static factory(binding: Binding): ClientFactory {
    const transports = [
      new JsonRpcTransportFactory(),
      new RestTransportFactory(),
      new GrpcTransportFactory(),
    ];
    return new ClientFactory({
      transports: transports.filter(({ protocolName }) => protocolName === binding),
    });
  }

  with(headers: Record<string, string>): OfficialClient {
    return new OfficialClient(this.sdk, { ...this.headers, ...headers });
  }

  async call(operation: keyof typeof UNARY, params: object): Promise<any> {
    const [method, request, result] = UNARY[operation];
    const options = { serviceParameters: this.headers };
    return result.toJSON((await this.sdk[method](request.fromJSON(params) as never, options)) as never);
  }

  send(skillId: string | undefined, parts?: Part[], message?: object, configuration?: object): Promise<Task> {
    return this.call('SendMessage', sendRequest(skillId, parts, message, configuration));
  }

  async *stream(
    operation: 'SendStreamingMessage' | 'SubscribeToTask',
    params: object,
  ): AsyncGenerator<TaskEvent, void> {
    const leave = new AbortController();
    const options = { serviceParameters: this.headers, signal: leave.signal };
    const events =
      operation === 'SubscribeToTask'
        ? this.sdk.resubscribeTask(pb.SubscribeToTaskRequest.fromJSON(params), options)
        : this.sdk.sendMessageStream(pb.SendMessageRequest.fromJSON(params), options);
    try {
      for await (const event of events) yield pb.StreamResponse.toJSON(event) as TaskEvent;
    } finally {
      leave.abort();
    }
  }

  async extendedCard(): Promise<any> {
    const serviceParameters = { ...this.headers, 'A2A-Version': '1.0' };
    return pb.AgentCard.toJSON(
      await this.sdk.transport.getExtendedAgentCard({ tenant: '' }, { serviceParameters }),
    );
  }

  close(): void {
    (this.sdk.transport as any).grpcClient?.close();
  }
}

export function sendRequest(
  skillId: string | undefined,
  parts: Part[] = [{ text: 'hello' }],
  message: object = {},
  configuration?: object,
): object {
  const metadata = skillId ? { skillId } : undefined;
  return {
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts, metadata, ...message },
    configuration,
  };
}

const HTTP_REFUSALS: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  413: 'TOO_LARGE',
  429: 'TOO_MANY_REQUESTS',
  503: 'UNAVAILABLE',
};

/** How a call ended, in the same words on every binding: `'ok'`, or the error's reason. */
export async function outcomeOf(call: Promise<unknown>): Promise<string> {
  try {
    await call;
    return 'ok';
  } catch (error: any) {
    // The client has a class, and so a reason, only for the errors that the spec names.
    if (error.reason && error.reason !== 'INTERNAL_ERROR') return error.reason;
    const reason = error.data?.[0]?.reason ?? HTTP_REFUSALS[error.statusCode] ?? status[error.status];
    if (reason) return reason;
    throw error;
  }
}

import * as pb from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import type { Operation } from '../../skills/pipeline/index.js';
import { tooDeep } from '../../wire/depth.js';
import { A2aError, invalidParam } from '../../wire/errors.js';
import type { Limits } from '../../wire/limits.js';
import { measure, type MessageType } from './measure.js';

type MethodName = keyof typeof A2AService;

/** One RPC, between protobuf bytes and the 1.0 JSON that the operations speak. */
export interface GrpcMethod {
  name: MethodName;
  operation: Operation;
  decode(bytes: Buffer, limits: Limits): unknown;
  encode(json: unknown): Buffer;
}

/** The requests that can hold free-form JSON. */
const OPEN_ENDED: Partial<Record<MethodName, MessageType>> = {
  sendMessage: 'send',
  sendStreamingMessage: 'send',
  cancelTask: 'cancel',
};

const NOTHING = { fromJSON: (): object => ({}) };

export const METHODS: readonly GrpcMethod[] = [
  method('sendMessage', pb.SendMessageRequest, pb.SendMessageResponse),
  method('sendStreamingMessage', pb.SendMessageRequest, pb.StreamResponse),
  method('getTask', pb.GetTaskRequest, pb.Task),
  method('listTasks', pb.ListTasksRequest, pb.ListTasksResponse),
  method('cancelTask', pb.CancelTaskRequest, pb.Task),
  method('subscribeToTask', pb.SubscribeToTaskRequest, pb.StreamResponse),
  method('createTaskPushNotificationConfig', pb.TaskPushNotificationConfig, pb.TaskPushNotificationConfig),
  method(
    'getTaskPushNotificationConfig',
    pb.GetTaskPushNotificationConfigRequest,
    pb.TaskPushNotificationConfig,
  ),
  method(
    'listTaskPushNotificationConfigs',
    pb.ListTaskPushNotificationConfigsRequest,
    pb.ListTaskPushNotificationConfigsResponse,
  ),
  method('deleteTaskPushNotificationConfig', pb.DeleteTaskPushNotificationConfigRequest, NOTHING),
  method('getExtendedAgentCard', pb.GetExtendedAgentCardRequest, pb.AgentCard),
];

function method(
  name: MethodName,
  request: { toJSON(message: never): unknown },
  response: { fromJSON(json: unknown): object },
): GrpcMethod {
  const { path, requestDeserialize, responseSerialize } = A2AService[name];
  const shape = OPEN_ENDED[name];
  return {
    name,
    operation: path.slice(path.lastIndexOf('/') + 1) as Operation,
    decode(bytes, limits) {
      try {
        if (shape) measure(bytes, shape, limits);
        const json = request.toJSON(requestDeserialize(bytes) as never);
        checkValues(json, limits.depth, limits);
        return json;
      } catch (cause) {
        if (cause instanceof A2aError) throw cause;
        throw new A2aError('InvalidRequest', `The request is not a valid protobuf message for ${path}.`, {
          cause,
        });
      }
    },
    encode(json) {
      const message = response.fromJSON(json);
      restoreNullData(message);
      return responseSerialize(message as never);
    },
  };
}

/** A `google.protobuf.Value` can hold what JSON cannot, and storing that would turn it into `null`. */
function checkValues(value: unknown, levels: number, limits: Limits): void {
  if (value === undefined || (typeof value === 'number' && !Number.isFinite(value))) {
    throw invalidParam('request', `holds ${value ?? 'a Value with no kind'}, which is not a JSON value`);
  }
  if (typeof value !== 'object' || value === null) return;
  if (levels <= 0) throw tooDeep(limits.depth);
  for (const item of Array.isArray(value) ? value : Object.values(value))
    checkValues(item, levels - 1, limits);
}

/** The fields that lead from a response to its parts. */
const TOWARDS_PARTS = ['payload', 'value', 'tasks', 'status', 'message', 'history', 'artifacts', 'artifact'];

/** The SDK's `fromJSON` takes `data: null` for no content. Every part that we send has some. */
function restoreNullData(node: object): void {
  const fields = node as Record<string, object | undefined> & { parts?: pb.Part[] };
  for (const part of fields.parts ?? []) part.content ??= { $case: 'data', value: null };
  for (const name of TOWARDS_PARTS) {
    const child = fields[name];
    if (Array.isArray(child)) child.forEach(restoreNullData);
    else if (child) restoreNullData(child);
  }
}

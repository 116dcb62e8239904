import * as pb from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import type { Operation } from '../skills/skill-call.js';
import { tooDeep } from '../wire/depth.js';
import { A2aError, invalidParam } from '../wire/errors.js';
import type { Limits } from '../wire/limits.js';

type MethodName = keyof typeof A2AService;

/** One RPC, between protobuf bytes and the 1.0 JSON that the operations speak. */
export interface Method {
  name: MethodName;
  operation: Operation;
  decode(bytes: Buffer, limits: Limits): unknown;
  encode(json: unknown): Buffer;
}

const NOTHING = { fromJSON: (): object => ({}) };

export const METHODS: readonly Method[] = [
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
): Method {
  const { path, requestDeserialize, responseSerialize } = A2AService[name];
  return {
    name,
    operation: path.slice(path.lastIndexOf('/') + 1) as Operation,
    decode(bytes, limits) {
      try {
        if (request === pb.SendMessageRequest) checkPartCount(bytes, limits.parts);
        const json = request.toJSON(requestDeserialize(bytes) as never);
        checkValues(json, limits.depth, limits);
        return json;
      } catch (cause) {
        if (cause instanceof A2aError) throw cause;
        // The decoder is recursive and has no limit of its own.
        if (/call stack/.test((cause as Error).message)) throw tooDeep(limits.depth);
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

/** Counted before decoding, since two bytes on the wire make a whole part in memory. */
function checkPartCount(request: Uint8Array, limit: number): void {
  const [MESSAGE, PARTS] = [2, 5];
  let count = 0;
  for (const message of fieldsNumbered(request, MESSAGE)) {
    for (const _ of fieldsNumbered(message, PARTS)) {
      if (++count > limit)
        throw invalidParam('message.parts', `holds more than the ${limit} parts that limits.parts allows`);
    }
  }
}

function* fieldsNumbered(message: Uint8Array, wanted: number): Generator<Uint8Array> {
  const reader = new BinaryReader(message);
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted && type === WireType.LengthDelimited) yield reader.bytes();
    else reader.skip(type, number);
  }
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

import { nestsDeeper, tooDeep } from '../depth.js';
import { invalidParam } from '../errors.js';
import type { Limits } from '../limits.js';
import type { ListTasksRequest, ProtocolVersion, PushConfig, SendRequest, TaskState } from '../types.js';
import { STATES } from '../states.js';
import { defined, Fields } from './fields.js';
import { isLegacyProto, readMessage } from './message.js';
import { readPushConfig } from './push-config.js';

const MAX_PAGE_SIZE = 100;

function fieldsOf(params: unknown): Fields {
  return new Fields(params ?? {}, '');
}

/** For SendMessage and SendStreamingMessage. */
export function readSendRequest(
  params: unknown,
  version: ProtocolVersion,
  limits: Pick<Limits, 'depth' | 'parts'>,
): SendRequest {
  const request = fieldsOf(params);
  // `request` is the field's own name in 0.3's protobuf.
  const message =
    request.object('message') ??
    (version === '0.3' ? request.object('request') : undefined) ??
    request.missing('message');
  const configuration = request.object('configuration');
  const read = defined({
    message: readMessage(message, request, limits),
    metadata: request.struct('metadata'),
    configuration: configuration && readConfiguration(configuration, isLegacyProto(message)),
  });
  if (nestsDeeper(params, limits.depth)) throw tooDeep(limits.depth);
  return read;
}

function readConfiguration(configuration: Fields, legacyProto: boolean): SendRequest['configuration'] {
  const push =
    configuration.object('taskPushNotificationConfig') ??
    configuration.object('pushNotificationConfig') ??
    configuration.object('pushNotification');
  // Protobuf JSON leaves out a `false`, so there an absent `blocking` is the only way to say it.
  const blocking = configuration.boolean('blocking') ?? !legacyProto;
  const historyLength = configuration.integer('historyLength');
  return defined({
    acceptedOutputModes: configuration.strings('acceptedOutputModes'),
    taskPushNotificationConfig: push && readPushConfig(push),
    // Likewise 0 is its way to say "no limit".
    historyLength: legacyProto && historyLength === 0 ? undefined : historyLength,
    returnImmediately: configuration.boolean('returnImmediately') ?? (blocking ? undefined : true),
  });
}

export function readGetTaskRequest(params: unknown): { id: string; historyLength?: number } {
  return defined({ id: readTaskId(params), historyLength: fieldsOf(params).integer('historyLength') });
}

/** For CancelTask and SubscribeToTask. */
export function readTaskId(params: unknown): string {
  const request = fieldsOf(params);
  return request.id('id') ?? request.missing('id');
}

export function readListTasksRequest(params: unknown): ListTasksRequest {
  const request = fieldsOf(params);
  return defined({
    contextId: request.id('contextId'),
    status: readState(request, 'status'),
    pageSize: request.integer('pageSize', 1, MAX_PAGE_SIZE),
    pageToken: request.string('pageToken'),
    historyLength: request.integer('historyLength'),
    statusTimestampAfter: readTimestamp(request, 'statusTimestampAfter'),
    includeArtifacts: request.boolean('includeArtifacts'),
  });
}

function readState(request: Fields, name: string): TaskState | undefined {
  const value = request.get(name);
  if (value === undefined || value === '' || value === 0 || value === 'TASK_STATE_UNSPECIFIED') {
    return undefined;
  }
  const state = STATES.find(
    (state, index) => value === state || value === index + 1 || value === `${index + 1}`,
  );
  if (!state) throw invalidParam(request.at(name), `must be one of ${STATES.join(', ')}`);
  return state;
}

/** Gives the UTC form with milliseconds, in which timestamps sort as text. */
function readTimestamp(request: Fields, name: string): string | undefined {
  const text = request.string(name);
  if (text === undefined) return undefined;
  // In a query, an unescaped `+` arrives as a space.
  const [, day] = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+ -]\d\d:\d\d)$/i.exec(text) ?? [];
  const time = new Date(day ? text.replace(' ', '+') : NaN);
  const year = time.getUTCFullYear();
  // Date takes 30 February for a day in March.
  if (!day || !(year >= 1 && year <= 9999) || !new Date(day).toISOString().startsWith(day)) {
    throw invalidParam(request.at(name), 'must be a timestamp such as 2026-01-31T09:30:00Z');
  }
  return time.toISOString();
}

export function readCreatePushConfigRequest(params: unknown): PushConfig & { taskId: string } {
  const request = fieldsOf(params);
  // 1.0 has the config's fields in the request; 0.3 nests them, and its HTTP+JSON may do so twice.
  const outer = request.object('config') ?? request;
  const config = readPushConfig(outer.object('pushNotificationConfig') ?? outer);
  const taskId = request.id('taskId') ?? request.missing('taskId');
  return defined({ ...config, id: config.id ?? request.id('configId'), taskId });
}

export function readGetPushConfigRequest(
  params: unknown,
  version: ProtocolVersion,
): { taskId: string; id?: string } {
  if (version === '1.0') return readDeletePushConfigRequest(params, version);
  const request = fieldsOf(params);
  const { task, config } = pushIdNames(request, version);
  return defined({ taskId: request.id(task) ?? request.missing(task), id: request.id(config) });
}

export function readListPushConfigsRequest(
  params: unknown,
  version: ProtocolVersion,
): { taskId: string; pageSize?: number; pageToken?: string } {
  const request = fieldsOf(params);
  const { task } = pushIdNames(request, version);
  return defined({
    taskId: request.id(task) ?? request.missing(task),
    pageSize: request.integer('pageSize') || undefined,
    pageToken: request.string('pageToken'),
  });
}

export function readDeletePushConfigRequest(
  params: unknown,
  version: ProtocolVersion,
): { taskId: string; id: string } {
  const request = fieldsOf(params);
  const { task, config } = pushIdNames(request, version);
  return {
    taskId: request.id(task) ?? request.missing(task),
    id: request.id(config) ?? request.missing(config),
  };
}

/** In 0.3's JSON-RPC, `id` is the task's. */
function pushIdNames(request: Fields, version: ProtocolVersion): { task: string; config: string } {
  return version === '0.3' && request.get('taskId') === undefined
    ? { task: 'id', config: 'pushNotificationConfigId' }
    : { task: 'taskId', config: 'id' };
}

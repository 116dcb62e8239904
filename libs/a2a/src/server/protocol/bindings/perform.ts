import type { Operation } from '../../../skills/pipeline/index.js';
import { StreamWriter, type Dialect } from '../../../wire/dialects.js';
import * as read from '../../../wire/read/requests.js';
import type { Endpoint } from '../endpoint.js';
import type { Call, EventStream } from '../operations.js';
import type { ProtocolVersion } from '../../../wire/types.js';

/** A result that is ready for `JSON.stringify`, or a stream and what makes its events so. */
export type OperationResult = { result: unknown } | { events: EventStream; writer: StreamWriter };

/** Runs one operation for any binding. `readParams` settles the call's version, and throws for a request that is wrong. */
export async function perform(
  endpoint: Endpoint,
  call: Call,
  operation: Operation,
  dialects: Record<ProtocolVersion, Dialect>,
  readParams: () => unknown,
): Promise<OperationResult> {
  let run: () => Promise<OperationResult>;
  try {
    const params = await readParams();
    run = prepare(endpoint, call, operation, params, dialects[call.version]);
  } catch (unreadable) {
    // A caller that the guards refuse learns nothing else.
    await endpoint.operations.admit(call, operation);
    throw unreadable;
  }
  return run();
}

/** Checks the params at once. Nothing runs until the result is called. */
function prepare(
  { operations, limits }: Endpoint,
  call: Call,
  operation: Operation,
  params: unknown,
  dialect: Dialect,
): () => Promise<OperationResult> {
  const { version } = call;
  switch (operation) {
    case 'SendMessage': {
      const request = read.readSendRequest(params, version, limits);
      return async () => ({ result: dialect.event(await operations.sendMessage(call, request), false) });
    }
    case 'SendStreamingMessage': {
      const request = read.readSendRequest(params, version, limits);
      const writer = new StreamWriter(dialect, 'send');
      return async () => ({ events: await operations.sendStreamingMessage(call, request), writer });
    }
    case 'GetTask': {
      const request = read.readGetTaskRequest(params);
      return async () => ({ result: dialect.task(await operations.getTask(call, request)) });
    }
    case 'ListTasks': {
      const request = read.readListTasksRequest(params);
      return async () => ({ result: dialect.tasks(await operations.listTasks(call, request)) });
    }
    case 'CancelTask': {
      const request = read.readTaskIdRequest(params);
      return async () => ({ result: dialect.task(await operations.cancelTask(call, request)) });
    }
    case 'SubscribeToTask': {
      const request = read.readTaskIdRequest(params);
      const writer = new StreamWriter(dialect, 'subscription');
      return async () => ({ events: await operations.subscribeToTask(call, request), writer });
    }
    case 'CreateTaskPushNotificationConfig': {
      const config = read.readCreatePushConfigRequest(params);
      return async () => ({ result: dialect.pushConfig(await operations.createPushConfig(call, config)) });
    }
    case 'GetTaskPushNotificationConfig': {
      const request = read.readGetPushConfigRequest(params, version);
      return async () => ({ result: dialect.pushConfig(await operations.getPushConfig(call, request)) });
    }
    case 'ListTaskPushNotificationConfigs': {
      const request = read.readListPushConfigsRequest(params, version);
      return async () => ({ result: dialect.pushConfigs(await operations.listPushConfigs(call, request)) });
    }
    case 'DeleteTaskPushNotificationConfig': {
      const request = read.readDeletePushConfigRequest(params, version);
      return () => operations.deletePushConfig(call, request).then(() => ({ result: dialect.empty }));
    }
    case 'GetExtendedAgentCard':
      return async () => ({ result: dialect.card(await operations.getExtendedAgentCard(call)) });
  }
}

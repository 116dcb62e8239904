import type { Operation } from '../../../skills/pipeline/index.js';
import type { Dialect } from '../../../wire/dialects.js';
import * as read from '../../../wire/read/requests.js';
import { StreamWriter } from '../../../wire/stream-writer.js';
import type { Endpoint } from '../endpoint.js';
import type { Call, EventStream } from '../operations.js';

/** A result that is ready for `JSON.stringify`, or a stream and what makes its events so. */
export type Outcome = { result: unknown } | { events: EventStream; writer: StreamWriter };

/** An operation whose params have been read. */
export type Prepared = (dialect: Dialect) => Promise<Outcome>;

/** Reads the params at once, and throws if they are wrong. Nothing runs until the result is called. */
export function prepare(
  { operations, limits }: Endpoint,
  call: Call,
  operation: Operation,
  params: unknown,
): Prepared {
  const { version } = call;
  switch (operation) {
    case 'SendMessage': {
      const request = read.readSendRequest(params, version, limits);
      return async (dialect) => ({
        result: dialect.event(await operations.sendMessage(call, request), false),
      });
    }
    case 'SendStreamingMessage': {
      const request = read.readSendRequest(params, version, limits);
      return async (dialect) => ({
        events: await operations.sendStreamingMessage(call, request),
        writer: new StreamWriter(dialect, 'send'),
      });
    }
    case 'GetTask': {
      const request = read.readGetTaskRequest(params);
      return async (dialect) => ({ result: dialect.task(await operations.getTask(call, request)) });
    }
    case 'ListTasks': {
      const request = read.readListTasksRequest(params);
      return async (dialect) => ({ result: dialect.tasks(await operations.listTasks(call, request)) });
    }
    case 'CancelTask': {
      const request = read.readTaskIdRequest(params);
      return async (dialect) => ({ result: dialect.task(await operations.cancelTask(call, request)) });
    }
    case 'SubscribeToTask': {
      const request = read.readTaskIdRequest(params);
      return async (dialect) => ({
        events: await operations.subscribeToTask(call, request),
        writer: new StreamWriter(dialect, 'subscription'),
      });
    }
    case 'CreateTaskPushNotificationConfig': {
      const config = read.readCreatePushConfigRequest(params);
      return async (dialect) => ({
        result: dialect.pushConfig(await operations.createPushConfig(call, config)),
      });
    }
    case 'GetTaskPushNotificationConfig': {
      const request = read.readGetPushConfigRequest(params, version);
      return async (dialect) => ({
        result: dialect.pushConfig(await operations.getPushConfig(call, request)),
      });
    }
    case 'ListTaskPushNotificationConfigs': {
      const request = read.readListPushConfigsRequest(params, version);
      return async (dialect) => ({
        result: dialect.pushConfigs(await operations.listPushConfigs(call, request)),
      });
    }
    case 'DeleteTaskPushNotificationConfig': {
      const request = read.readDeletePushConfigRequest(params, version);
      return async (dialect) => {
        await operations.deletePushConfig(call, request);
        return { result: dialect.empty };
      };
    }
    case 'GetExtendedAgentCard':
      return async (dialect) => ({ result: dialect.card(await operations.getExtendedAgentCard(call)) });
  }
}

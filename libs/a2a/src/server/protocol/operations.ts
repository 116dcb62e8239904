import type { AgentCard } from '../../wire/card.js';
import type {
  ListTasksRequest,
  ListTasksResponse,
  ProtocolVersion,
  PushConfig,
  SendRequest,
  SendResponse,
  Task,
  TaskEvent,
} from '../../wire/types.js';
import type { Operation } from '../../skills/pipeline/index.js';

/** One request to one agent, whatever its binding. */
export interface Call {
  /** What guards get from `switchToHttp()`: the adapter's own objects, or stand-ins. */
  request: object;
  reply: object;
  headers: Record<string, string | string[] | undefined>;
  version: ProtocolVersion;
  /** Default: `'a2a'`. */
  protocol?: 'a2a' | 'mcp';
  /** The agent's URL as callers see it, with no trailing slash. */
  agentUrl: string;
  /** The extensions that the caller asked for and the card declares. */
  extensions: string[];
  /** Calls `listener` if the caller leaves before the response is whole. */
  onClose(listener: () => void): void;
}

/**
 * Events in batches that are never empty. Ask for the next batch only when the transport has taken the
 * last: the backlog then stays in the store. `return()` frees the reader at once, even during a `next()`,
 * and never ends the task.
 */
export type EventStream = AsyncIterableIterator<TaskEvent[]>;

/**
 * The protocol's operations on one agent, in 1.0 JSON that has been read and checked. Each runs the
 * guards itself. A refusal is an `A2aError`; anything else that it throws is a fault, and not for the caller.
 */
export interface Operations {
  /** The URLs at which a call meets the middleware that covers the agent, whichever way it came. */
  readonly doors: string[];
  sendMessage(call: Call, request: SendRequest): Promise<SendResponse>;
  /** Ends after the event with which the task ends or asks. */
  sendStreamingMessage(call: Call, request: SendRequest): Promise<EventStream>;
  getTask(call: Call, request: { id: string; historyLength?: number }): Promise<Task>;
  listTasks(call: Call, request: ListTasksRequest): Promise<ListTasksResponse>;
  cancelTask(call: Call, request: { id: string }): Promise<Task>;
  /** Ends after the event with which the task ends. */
  subscribeToTask(call: Call, request: { id: string }): Promise<EventStream>;
  createPushConfig(call: Call, config: PushConfig & { taskId: string }): Promise<PushConfig>;
  /** Without `id`, which 0.3 allows, the task's first config. */
  getPushConfig(call: Call, request: { taskId: string; id?: string }): Promise<PushConfig>;
  listPushConfigs(
    call: Call,
    request: { taskId: string; pageSize?: number; pageToken?: string },
  ): Promise<{ configs: PushConfig[]; nextPageToken: string }>;
  deletePushConfig(call: Call, request: { taskId: string; id: string }): Promise<void>;
  /** The card in the call's version: 1.0 JSON, or the 0.3 form. */
  getExtendedAgentCard(call: Call): Promise<AgentCard | object>;

  /** Runs the guards that belong to no skill. A binding calls it before it reports params that it could not read. */
  admit(call: Call, operation: Operation): Promise<void>;
  /** Whether this caller may see this extended skill, for its schema URLs. */
  maySee(call: Call, skillId: string, version: number): Promise<boolean>;
  /** Whether the task is still stored, for its files. */
  hasTask(taskId: string): Promise<boolean>;
}

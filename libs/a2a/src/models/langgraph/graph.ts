import type { CallbackHandlerMethods } from '@langchain/core/callbacks/base';
import { coerceMessageLikeToMessage, type BaseMessage, type BaseMessageLike } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import type { BaseCheckpointSaver, CheckpointTuple, StateSnapshot } from '@langchain/langgraph';
import { isJsonObject } from '../../wire/json.js';

/** A compiled `StateGraph`, or an agent from `createAgent`. */
export interface RunnableGraph<State = unknown> {
  invoke(input: never, config?: never): Promise<State>;
  stream(input: never, config?: never): Promise<AsyncIterable<unknown>>;
}

/** What the bridge uses of either kind. Their own signatures are generic in too many ways to share a type. */
export interface Graph {
  name?: string;
  checkpointer?: BaseCheckpointSaver | false;
  interruptBefore?: ArrayLike<string>;
  interruptAfter?: ArrayLike<string>;
  outputChannels?: string | string[];
  channels?: Record<string, { operator?: (left: unknown[], right: unknown[]) => unknown[] }>;
  /** An agent wraps a compiled graph. */
  graph?: Graph;
  options?: { middleware?: readonly Record<string, unknown>[] };
  stream(
    input: unknown,
    config: object,
  ): Promise<AsyncIterable<[path: string[], mode: string, payload: unknown]>>;
  getSubgraphs(name: undefined, recurse: true): Iterable<[string, Graph]>;
  getState(config: RunnableConfig): Promise<StateSnapshot>;
}

/** The arguments of a callback handler's method. */
export type CallbackArgs<Event extends keyof CallbackHandlerMethods> = Parameters<
  NonNullable<CallbackHandlerMethods[Event]>
>;

/** Only this has the channels. */
export function compiledOf(graph: Graph): Graph {
  return graph.graph ?? graph;
}

/** A node that the checkpoint is on its way to, and the graph lacks. LangGraph would pass it over. */
export function missingNode(root: Graph, { config, checkpoint }: CheckpointTuple): string | undefined {
  const path = String(config.configurable?.checkpoint_ns ?? '').replaceAll(/:[^|]*/g, '');
  const channels = (path ? new Map(root.getSubgraphs(undefined, true)).get(path) : root)?.channels;
  const awaited = Object.entries(checkpoint.channel_values).flatMap(([key, value]) => {
    if (key === '__pregel_tasks')
      return [value].flat(3).flatMap((send) => (Object(send).node ? `branch:to:${Object(send).node}` : []));
    return key.startsWith('branch:to:') || (key.startsWith('join:') && [value].flat(2).some(Boolean))
      ? key
      : [];
  });
  return awaited.find((key) => channels && !(key in channels))?.replace(/^(branch:to|join):/, '');
}

/** The state's `messages`. Without LangGraph's own reducer they may be plain objects, or no messages at all. */
export function messagesOf(state: unknown): BaseMessage[] {
  const messages: unknown = isJsonObject(state) && state.messages;
  if (!Array.isArray(messages)) return [];
  return messages.flatMap((message: BaseMessageLike) => {
    try {
      return [coerceMessageLikeToMessage(message)];
    } catch {
      return [];
    }
  });
}

/** The state as `invoke` gives it: a stream also shows the channels that the output schema keeps private. */
export function outputOf({ outputChannels }: Graph, state: unknown): unknown {
  if (!Array.isArray(outputChannels) || !isJsonObject(state)) return state;
  return Object.fromEntries(Object.entries(state).filter(([key]) => outputChannels.includes(key)));
}

import type { BaseCallbackHandler, CallbackHandlerMethods } from '@langchain/core/callbacks/base';
import { coerceMessageLikeToMessage, type BaseMessage, type BaseMessageLike } from '@langchain/core/messages';
import { ensureConfig, mergeConfigs, type RunnableConfig } from '@langchain/core/runnables';
import type { StateSnapshot } from '@langchain/langgraph';
import { isJsonObject } from '../wire/json.js';

/** A compiled `StateGraph`, or an agent from `createAgent`. */
export interface RunnableGraph<State = unknown> {
  invoke(input: never, config?: never): Promise<State>;
  stream(input: never, config?: never): Promise<AsyncIterable<unknown>>;
}

/** What the bridge uses of either kind. Their own signatures are generic in too many ways to share a type. */
export interface Graph {
  checkpointer?: unknown;
  outputChannels?: string | string[];
  channels?: { messages?: { operator?: (left: unknown[], right: unknown[]) => unknown[] } };
  /** An agent wraps a compiled graph. */
  graph?: Graph;
  stream(
    input: unknown,
    config: object,
  ): Promise<AsyncIterable<[path: string[], mode: string, payload: unknown]>>;
  config?: RunnableConfig;
  withConfig(config: RunnableConfig): Graph;
  getState(config: RunnableConfig): Promise<StateSnapshot>;
}

/** What a callback handler is told when a chat model is called. */
export type ModelStart = Parameters<NonNullable<CallbackHandlerMethods['handleChatModelStart']>>;

/** Only this has the channels and, before `langchain` 1.2.28, the checkpointer. */
export function compiledOf(graph: Graph): Graph {
  return graph.graph ?? graph;
}

/**
 * The graph to stream and the callbacks to give it, so that these handlers join the app's own, such as its tracing.
 * Callbacks in a call replace those of a runnable around it and, in older versions of LangGraph, the graph's own.
 */
export function withHandlers(
  graph: Graph,
  config: RunnableConfig | undefined,
  handlers: BaseCallbackHandler[],
): { graph: Graph; callbacks?: RunnableConfig['callbacks'] } {
  const { callbacks } = ensureConfig(config);
  if (!callbacks && graph.config?.callbacks) return { graph: graph.withConfig({ callbacks: handlers }) };
  return { graph, callbacks: mergeConfigs({ callbacks }, { callbacks: handlers }).callbacks };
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
export function outputOf(graph: Graph, state: unknown): unknown {
  const { outputChannels } = compiledOf(graph);
  if (!Array.isArray(outputChannels) || !isJsonObject(state)) return state;
  return Object.fromEntries(Object.entries(state).filter(([key]) => outputChannels.includes(key)));
}

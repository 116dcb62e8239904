import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { AIMessageChunk, type BaseMessage } from '@langchain/core/messages';
import type { TaskContext } from '../../tasks/task-context.js';
import type { Graph, CallbackArgs } from './graph.js';

/** An event of LangGraph's `messages` stream. The namespace is the path of nodes that led to the message. */
export type MessageEvent = [BaseMessage, { langgraph_checkpoint_ns?: string }];

/** A model that a tool or a middleware's hook calls is not speaking to the caller. */
const PRIVATE_NODE = /^(tools|.*\.(before|after)_(agent|model)):/;

/**
 * Streams a model's tokens into `response`. Nobody knows which message is the answer until the graph
 * ends, so each new one replaces the one before.
 *
 * As a callback handler, it notes the calls that `wrapModelCall` middleware makes. They run in the same node
 * as the agent's own, which alone is handed that node's config, `writer` included, as its options.
 */
export class AnswerStream extends BaseCallbackHandler {
  name = 'nest-a2a answer';
  override awaitHandlers = true;
  private readonly begun = new Set<string | undefined>();
  private current: string | undefined;
  /** By the id that LangChain gives a message which has none. */
  private readonly privateCalls = new Set<string | undefined>();
  private readonly privateChunks = new WeakSet<BaseMessage>();

  /** The nodes whose tokens middleware may yet redact. That of an agent inside a graph cannot be seen. */
  private readonly held: RegExp | undefined;

  constructor(
    private readonly task: TaskContext,
    graph: Graph,
    streaming: boolean | undefined,
  ) {
    super();
    const mayRewrite = graph.options?.middleware?.some(
      (one) =>
        one.name !== 'HumanInTheLoopMiddleware' && (one.afterModel ?? one.afterAgent ?? one.wrapModelCall),
    );
    if (!streaming) this.held = graph.options && !mayRewrite ? /\|model_request:/ : /(^|\|)model_request:/;
  }

  override handleChatModelStart(
    ...[, , runId, , extra, , metadata]: CallbackArgs<'handleChatModelStart'>
  ): void {
    if (metadata?.langgraph_node === 'model_request' && !('writer' in Object(extra?.options)))
      this.privateCalls.add(`run-${runId}`);
  }

  override handleLLMNewToken(...[, , runId, , , fields]: CallbackArgs<'handleLLMNewToken'>): void {
    const chunk = fields?.chunk;
    if (chunk && 'message' in chunk && this.privateCalls.has(`run-${runId}`))
      this.privateChunks.add(chunk.message);
  }

  async take([message, { langgraph_checkpoint_ns: path = '' }]: MessageEvent): Promise<void> {
    if (this.held?.test(path) || path.split('|').some((node) => PRIVATE_NODE.test(node))) return;
    if (this.privateCalls.has(message.id) || this.privateChunks.has(message)) return;
    if (!AIMessageChunk.isInstance(message) || !message.text) return;
    const append = this.begun.has(message.id);
    if (append && message.id !== this.current) return;
    this.begun.add((this.current = message.id));
    await this.task.emit(message.text, { id: 'response', append, lastChunk: false });
  }
}

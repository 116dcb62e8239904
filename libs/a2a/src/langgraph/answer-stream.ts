import { AIMessageChunk, type BaseMessage } from '@langchain/core/messages';
import type { TaskContext } from '../tasks/task-context.js';

/** An event of LangGraph's `messages` stream. The namespace is the path of nodes that led to the message. */
export type MessageEvent = [BaseMessage, { langgraph_checkpoint_ns?: string }];

/**
 * Streams a model's tokens into `response`. Nobody knows which message is the answer until the graph
 * ends, so each new one replaces the one before.
 */
export function answerStream(task: TaskContext): (event: MessageEvent) => Promise<void> {
  const begun = new Set<string | undefined>();
  let current: string | undefined;

  return async ([message, { langgraph_checkpoint_ns: path = '' }]) => {
    // A model that a tool calls is not speaking to the caller.
    if (path.split('|').some((node) => node.startsWith('tools:'))) return;
    if (!AIMessageChunk.isInstance(message) || !message.text) return;
    const append = begun.has(message.id);
    if (append && message.id !== current) return;
    begun.add((current = message.id));
    await task.emit(message.text, { id: 'response', append, lastChunk: false });
  };
}

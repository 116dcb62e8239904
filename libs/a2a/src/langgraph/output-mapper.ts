import { AIMessage } from '@langchain/core/messages';
import { isJsonObject } from '../wire/json.js';
import { messagesOf } from './graph.js';

/** What a graph's final state comes to: text, data, or both. It is stored as JSON. */
export type GraphResult = string | { text?: string; data?: unknown };

/**
 * Maps a final state by the first that it has of: `structuredResponse` (with the last AI message's text),
 * an object as `output`, a string as `output`, text in its last AI message. Otherwise, the state as JSON text.
 */
export function defaultOutputMapper(state: unknown): GraphResult {
  const { structuredResponse, output } = isJsonObject(state) ? state : {};
  const text = messagesOf(state).findLast((message) => AIMessage.isInstance(message))?.text;

  if (structuredResponse != null)
    return text ? { text, data: structuredResponse } : { data: structuredResponse };
  if (Object.prototype.toString.call(output) === '[object Object]') return { data: output };
  if (typeof output === 'string') return output;
  return text || JSON.stringify(state ?? {});
}

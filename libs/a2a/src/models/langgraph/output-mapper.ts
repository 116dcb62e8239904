import { AIMessage, ToolMessage } from '@langchain/core/messages';
import { isJsonObject, objectOf } from '../../wire/json.js';
import { messagesOf } from './graph.js';

/** What a graph's final state comes to: text, data, or both. It is stored as JSON. */
export type GraphResult = string | { text?: string; data?: unknown };

/**
 * Maps a final state by the first that it has of: `structuredResponse` (with the last AI message's text),
 * an object as `output`, a string as `output`, `messages`, of which only the answer's text is given.
 * Otherwise, the state as JSON text.
 */
export function defaultOutputMapper(state: unknown): GraphResult {
  const { structuredResponse, output, messages } = objectOf(state);
  const said = messagesOf(state);
  const text = said.findLast((message) => AIMessage.isInstance(message))?.text;

  if (structuredResponse != null)
    return text ? { text, data: structuredResponse } : { data: structuredResponse };
  if (Object.prototype.toString.call(output) === '[object Object]') return { data: output };
  if (typeof output === 'string') return output;
  const last = said.at(-1);
  // A graph ends on a tool's result when that tool is `returnDirect`.
  if (ToolMessage.isInstance(last) && last.status !== 'error') return last.text;
  return text || (messages === undefined ? JSON.stringify(state ?? {}) : '');
}

/** The state without the messages and the result of earlier turns. `isOld` tells which keys this turn has not written. */
export function thisTurn(state: unknown, messageId: string, isOld: (key: string) => boolean): unknown {
  if (!isJsonObject(state)) return state;
  const own: Record<string, unknown> = { ...state };
  for (const key of ['output', 'structuredResponse'].filter(isOld)) delete own[key];
  const messages = messagesOf(state);
  const index = messages.findIndex(({ id }) => id === messageId);
  return index > 0 ? { ...own, messages: messages.slice(index) } : own;
}

import { AIMessage, HumanMessage, ToolMessage, type BaseMessage } from '@langchain/core/messages';
import { Overwrite } from '@langchain/langgraph';
import { isJsonObject } from '../../wire/json.js';
import type { Graph } from './graph.js';

const UNFINISHED = 'This call did not finish. It may be done all the same, so check before you repeat it.';
const MEDIA = ['image', 'audio', 'video', 'file'];
const THOUGHTS = ['thinking', 'redacted_thinking', 'reasoning'];

/**
 * Adds to a turn's input what makes the thread's history one that providers accept. They refuse a history
 * whole, so one bad turn would otherwise break every later one. `wasCutShort` says that the last turn
 * failed or was canceled. The first of `histories` is the thread's, and the others have turns that it lacks.
 */
export function withRepairedHistory(
  input: unknown,
  graph: Graph,
  [history = [], ...others]: BaseMessage[][],
  wasCutShort: boolean,
): unknown {
  if (!isJsonObject(input) || !Array.isArray(input.messages)) return input;
  const lastAnswer = history.findLastIndex(
    (message) => AIMessage.isInstance(message) && !message.tool_calls?.length,
  );
  const answered = new Set(
    [history, ...others].flat().map((message) => (message as ToolMessage).tool_call_id),
  );
  const repaired = history.map((message, index) => {
    if (AIMessage.isInstance(message)) return wellFormed(message, answered);
    return wasCutShort && index > lastAnswer && HumanMessage.isInstance(message)
      ? withoutFiles(message)
      : message;
  });
  const changed = repaired.filter((message, index) => message !== history[index]);
  const added: BaseMessage[] = missingResults(history);
  for (const other of others) {
    const known = new Set([...history, ...added].map(({ id }) => id));
    const shared = other.findLastIndex(({ id }) => id && known.has(id));
    const from = other.findIndex((message, index) => index > shared && !ToolMessage.isInstance(message));
    const turns = from < 0 ? [] : other.slice(from);
    added.push(
      ...turns.map((message) => (AIMessage.isInstance(message) ? wellFormed(message, answered) : message)),
      ...missingResults(turns),
    );
  }
  const rest = [...added, ...input.messages];
  const messages =
    changed.length === 0 || replacesById(graph)
      ? [...changed, ...rest]
      : new Overwrite([...repaired, ...rest]);
  return { ...input, messages };
}

/** LangGraph's own reducer does, and one that only joins lists does not. */
function replacesById(graph: Graph): boolean {
  const probe = [new HumanMessage({ id: 'probe', content: '' })];
  return graph.channels?.messages?.operator?.(probe, probe).length === 1;
}

/** A turn that was canceled, or still waits, leaves tool calls without a result. */
function missingResults(history: BaseMessage[]): ToolMessage[] {
  const index = history.findLastIndex((message) => !ToolMessage.isInstance(message));
  const last = history[index];
  if (!AIMessage.isInstance(last)) return [];
  const answered = new Set(history.slice(index + 1).map((message) => (message as ToolMessage).tool_call_id));
  return (last.tool_calls ?? []).flatMap(({ id, name }) =>
    id && !answered.has(id)
      ? [new ToolMessage({ tool_call_id: id, name, status: 'error', content: UNFINISHED })]
      : [],
  );
}

/** The name and arguments of each call whose result the model never got. */
export function unfinishedCalls(history: BaseMessage[]): [string, unknown][] {
  let calls: AIMessage['tool_calls'];
  return [...history, ...missingResults(history)].flatMap((message) => {
    if (AIMessage.isInstance(message)) calls = message.tool_calls;
    if (!ToolMessage.isInstance(message) || message.content !== UNFINISHED) return [];
    const call = calls?.find(({ id }) => id === message.tool_call_id);
    return call ? [[call.name, call.args]] : [];
  });
}

/** Without the calls whose arguments were no JSON, which nothing answers, and never empty. */
function wellFormed(message: AIMessage, answered: Set<string | undefined>): AIMessage {
  const { id, name, content, text, tool_calls = [], invalid_tool_calls = [] } = message;
  const isBroken = invalid_tool_calls.some((call) => !call.id || !answered.has(call.id));
  const hasOther =
    Array.isArray(content) && content.some(({ type }) => type !== 'text' && !THOUGHTS.includes(type));
  const isEmpty = !text && !hasOther && tool_calls.length + invalid_tool_calls.length === 0;
  if (!isBroken && !isEmpty) return message;
  return new AIMessage({ id, name, tool_calls, content: text || '(no answer)' });
}

/** Any of them may be what the model refused. */
function withoutFiles(message: HumanMessage): HumanMessage {
  const { id, name, contentBlocks: blocks } = message;
  if (!blocks.some(({ type }) => MEDIA.includes(type))) return message;
  const contentBlocks = blocks.map((block) => {
    if (!MEDIA.includes(block.type)) return block;
    const { metadata } = block as { metadata?: { filename?: string } };
    const text = `\n\n(The file ${metadata?.filename ?? 'here'} was not read, and has to be sent again.)`;
    return { type: 'text' as const, text };
  });
  return new HumanMessage({ id, name, contentBlocks });
}

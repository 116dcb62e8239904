import {
  AIMessage,
  HumanMessage,
  ToolMessage,
  type BaseMessage,
  type ContentBlock,
} from '@langchain/core/messages';
import type { IncomingFile } from '../content/incoming-file.js';
import { partsToText } from '../content/parts.js';
import { internalsOf } from '../tasks/run/index.js';
import type { TaskContext } from '../tasks/task-context.js';
import { isJsonObject } from '../wire/json.js';
import type { GraphInput, RunGraphOptions } from './options.js';

const TEXT_TYPE = /^(text\/|application\/([\w.-]+\+)?(json|xml|yaml)\b)/i;

/** The input of a graph's first leg. With a fixed `id`, a run that restarts does not add its message twice. */
export async function graphInput(
  task: TaskContext,
  input: RunGraphOptions['input'],
  id: string,
): Promise<unknown> {
  if (typeof input === 'object') return input;
  const internals = internalsOf(task);
  const sent: GraphInput = {
    text: partsToText(task.message.parts),
    data: internals.data,
    files: internals.files(),
    toMessage: () => humanMessage(sent, task, id),
  };
  return input ? input(sent) : { messages: [await sent.toMessage()] };
}

/**
 * Puts a result for each unanswered tool call ahead of the input's messages. A turn that was canceled or
 * still waits leaves such calls in the thread, and providers refuse a history that has one.
 */
export function closeToolCalls(input: unknown, history: BaseMessage[]): unknown {
  if (!isJsonObject(input) || !Array.isArray(input.messages)) return input;
  const index = history.findLastIndex((message) => !ToolMessage.isInstance(message));
  const last = history[index];
  if (!AIMessage.isInstance(last)) return input;
  const answered = new Set(history.slice(index + 1).map((message) => (message as ToolMessage).tool_call_id));
  const results = (last.tool_calls ?? []).flatMap(({ id, name }) =>
    id && !answered.has(id)
      ? [new ToolMessage({ tool_call_id: id, name, status: 'error', content: 'This call did not finish.' })]
      : [],
  );
  return { ...input, messages: [...results, ...input.messages] };
}

async function humanMessage(
  { text, data, files }: GraphInput,
  task: TaskContext,
  id: string,
): Promise<HumanMessage> {
  const values = data === undefined ? task.message.parts.map((part) => part.data) : [data];
  const words = [text, ...values.map((value) => JSON.stringify(value))].filter(Boolean).join('\n\n');
  if (files.length === 0) return new HumanMessage({ id, content: words });

  const contentBlocks: ContentBlock.Standard[] = words ? [{ type: 'text', text: words }] : [];
  for (const file of files) contentBlocks.push(await fileBlock(file));
  return new HumanMessage({ id, contentBlocks });
}

/** Never the file's URL: the provider or a tool would fetch it without the outbound guard. */
async function fileBlock(file: IncomingFile): Promise<ContentBlock.Standard> {
  const { name, mediaType } = file;
  if (TEXT_TYPE.test(mediaType)) return { type: 'text', text: `\n\nFile ${name}:\n${await file.text()}` };
  const type =
    (['image', 'audio', 'video'] as const).find((kind) => mediaType.startsWith(`${kind}/`)) ?? 'file';
  const data = (await file.bytes()).toString('base64');
  return { type, mimeType: mediaType, data, metadata: { filename: name } };
}

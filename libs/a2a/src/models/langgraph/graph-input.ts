import { HumanMessage, type ContentBlock } from '@langchain/core/messages';
import type { IncomingFile } from '../../content/incoming-file.js';
import { partsToText } from '../../content/parts.js';
import { readForModel, wordsOf } from '../input/caller-input.js';
import { inputOf } from '../../tasks/workflow/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import type { GraphInput, RunGraphOptions } from './options.js';

/** The input of a graph's first leg. `id` is for the caller's message. */
export async function graphInput(
  task: TaskContext,
  input: RunGraphOptions['input'],
  id: string,
): Promise<unknown> {
  if (typeof input === 'object') return input;
  const { data, files } = inputOf(task);
  const sent: GraphInput = {
    text: partsToText(task.message.parts),
    data,
    files,
    toMessage: () => humanMessage(wordsOf(task.message.parts, sent.data), sent.files, id),
  };
  return input ? input(sent) : { messages: [await sent.toMessage()] };
}

async function humanMessage(words: string, files: IncomingFile[], id: string): Promise<HumanMessage> {
  if (files.length === 0) return new HumanMessage({ id, content: words });
  const contentBlocks: ContentBlock.Standard[] = words ? [{ type: 'text', text: words }] : [];
  for (const file of files) contentBlocks.push(await fileBlock(file));
  return new HumanMessage({ id, contentBlocks });
}

async function fileBlock(file: IncomingFile): Promise<ContentBlock.Standard> {
  const { name, mediaType } = file;
  const read = await readForModel(file);
  if ('text' in read) return { type: 'text', text: read.text };
  const type =
    (['image', 'audio', 'video'] as const).find((kind) => mediaType.startsWith(`${kind}/`)) ?? 'file';
  return { type, mimeType: mediaType, data: read.base64, metadata: { filename: name } };
}

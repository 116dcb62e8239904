import type { ModelMessage, UserContent } from 'ai';
import { kindOf } from '../../content/parts.js';
import { readForModel, wordsOf } from '../input/caller-input.js';
import { inputOf } from '../../tasks/workflow/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { isFormPart } from '../../wire/extensions/structured-input.js';
import type { Message } from '../../wire/types.js';

/** A message in words. Stored as a step's result. */
export interface Turn {
  role: 'user' | 'assistant';
  content: string;
}

/** The turns around the task's own message. Those after it are the handler's questions and their answers. */
export interface Conversation {
  before: Turn[];
  after: Turn[];
}

/** The messages that say anything, with their files by name. */
export function turnsOf(messages: Message[]): Turn[] {
  return messages.flatMap(({ role, parts }) => {
    const isUser = role === 'ROLE_USER';
    const files = parts.filter((part) => kindOf(part) === 'file');
    const named = files.map(
      ({ filename = 'without a name' }) => `(A file, ${filename}, which is not shown.)`,
    );
    const said = wordsOf(parts.filter((part) => isUser || !isFormPart(part)));
    const content = [said, ...named].join('\n').trim();
    return content ? { role: isUser ? 'user' : 'assistant', content } : [];
  });
}

export async function conversationOf(task: TaskContext): Promise<Conversation> {
  const all = await task.conversation();
  const own = all.findLastIndex(
    ({ messageId, taskId }) => taskId === task.id && messageId === task.message.messageId,
  );
  const before = turnsOf(own < 0 ? all : all.slice(0, own));
  const after = own < 0 ? [] : turnsOf(all.slice(own + 1));
  // Providers want the caller to have the first word and the last.
  while (before[0]?.role === 'assistant') before.shift();
  while (after.at(-1)?.role === 'assistant') after.pop();
  return { before, after };
}

/** The conversation for a model, with the content of the files in the task's own message. */
export async function messagesOf(
  task: TaskContext,
  { before, after }: Conversation,
): Promise<ModelMessage[]> {
  const input = inputOf(task);
  const words = wordsOf(task.message.parts, input.data).trim();
  const content: Exclude<UserContent, string> = words ? [{ type: 'text', text: words }] : [];
  for (const file of input.files) {
    const read = await readForModel(file);
    content.push(
      'text' in read
        ? { type: 'text', text: read.text }
        : { type: 'file', data: read.base64, mediaType: file.mediaType, filename: file.name },
    );
  }
  return [
    ...before,
    { role: 'user', content: content.length > 0 ? content : '(An empty message.)' },
    ...after,
  ];
}

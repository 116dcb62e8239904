import { readUIMessageStream, type UIMessage, type UIMessageChunk } from 'ai';
import { isAppAnswer } from '../../../tasks/format/index.js';
import { plainAnswer } from '../../../tasks/questions/index.js';
import { isJsonObject } from '../../../wire/json.js';
import { isWaiting } from '../../../wire/states.js';
import type { Message, Part, Task } from '../../../wire/types.js';
import { Chunks, questionIn, urlOf } from './chunks.js';
import { pageIdOf } from './request.js';

/** A message of the user's, and the assistant's message that follows. An approval goes on with the same one. */
export interface Turn {
  said: Message | undefined;
  answerId: string;
  answer: Chunks;
}

/** The turns of a task, short of its status. Its artifacts belong to the last. */
export function turnsOf({ id, history = [], artifacts = [], status }: Task): [...Turn[], Turn] {
  const turns: Turn[] = [];
  const begin = (said?: Message): Turn => {
    const turn = { said, answerId: `${id}/${turns.length}`, answer: new Chunks(id) };
    turns.push(turn);
    return turn;
  };
  const open = isWaiting(status.state) ? status.message : undefined;
  let approval: ReturnType<typeof questionIn> | undefined;
  for (const message of history) {
    const isUser = message.role === 'ROLE_USER';
    if (isUser && !approval && !isAppAnswer(message)) begin(message);
    const { answer } = turns.at(-1) ?? begin();
    if (isUser && approval) {
      const data = plainAnswer(approval.schema, message.parts) ?? message.parts[0]?.data;
      if (isJsonObject(data) && typeof data.approved === 'boolean')
        answer.decision(approval.id, data.approved);
    }
    const question = isUser ? undefined : questionIn(message);
    approval = question?.approval && question;
    if (question && message.messageId !== open?.messageId) answer.question(message);
  }
  const last = turns.at(-1) ?? begin();
  for (const { artifactId, parts } of artifacts) last.answer.artifact(artifactId, parts);
  return turns as [...Turn[], Turn];
}

/** A task as the messages of `useChat`. */
export async function messagesOf(task: Task): Promise<UIMessage[]> {
  const turns = turnsOf(task);
  turns.at(-1)?.answer.status(task.status, false);
  const messages: UIMessage[] = [];
  for (const { said, answerId, answer } of turns) {
    if (said) messages.push({ id: pageIdOf(said), role: 'user', parts: said.parts.map(partOf) });
    answer.begin(answerId, task.status.state);
    answer.finish(task.status.state);
    messages.push(await assemble(answer.take()));
  }
  return messages;
}

/** The SDK copies the whole message for each chunk that it reads, so it is given no content, of which there may be much. */
async function assemble(chunks: UIMessageChunk[]): Promise<UIMessage> {
  const stream = ReadableStream.from(chunks.filter(({ type }) => /^(start$|finish$|tool-)/.test(type)));
  let message!: UIMessage;
  for await (message of readUIMessageStream({ stream, terminateOnError: true }));
  const parts = chunks.flatMap((chunk): UIMessage['parts'] => {
    if (chunk.type === 'tool-input-available') return message.parts.splice(0, 1);
    if (chunk.type === 'start-step') return [{ type: 'step-start' }];
    // `Chunks` joins the pieces of a text that nobody has taken yet.
    if (chunk.type === 'text-delta') return [{ type: 'text', text: chunk.delta, state: 'done' }];
    return chunk.type === 'file' || ('data' in chunk && !chunk.transient) ? [chunk] : [];
  });
  return { ...message, parts };
}

function partOf(part: Part): UIMessage['parts'][number] {
  const text = part.text ?? (typeof part.data === 'string' ? part.data : undefined);
  if (text !== undefined) return { type: 'text', text };
  if (part.data !== undefined) return { type: 'data-answer', data: part.data };
  return { type: 'file', ...urlOf(part), filename: part.filename };
}

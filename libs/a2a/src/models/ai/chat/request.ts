import { digest } from '../../../tasks/format/index.js';
import { A2aError, invalidParam } from '../../../wire/errors.js';
import { answerPart } from '../../../wire/extensions/structured-input.js';
import { isJsonObject, objectOf, type JsonObject } from '../../../wire/json.js';
import type { Limits } from '../../../wire/limits.js';
import { readSendRequest } from '../../../wire/read/requests.js';
import type { Message } from '../../../wire/types.js';

/** What counts of a request from `useChat`. Of its earlier messages, that is only which question they show. */
export interface ChatRequest {
  chatId: string;
  message: Message;
  /** The question that the message approves or refuses. */
  approval?: { taskId: string; questionId: string; approved: boolean };
  /** It has a `data-answer` part, and so is no new request. */
  isAnswer?: boolean;
  regenerates: boolean;
  /** It takes the place of an earlier message, and the page has dropped all that followed that. */
  isEdit?: boolean;
  /** The task of the page's last answer, if that shows a question. */
  askingId?: string;
  /** The id of the last question that the page shows of a task: `''` for none, and `undefined` if the request does not tell. */
  shownQuestion(taskId: string): string | undefined;
}

export function readChatRequest(body: unknown, limits: Limits): ChatRequest {
  if (!isJsonObject(body))
    throw new A2aError('InvalidRequest', 'The body must be a JSON object, as useChat sends it.');
  const { id: chatId, messageId, trigger } = body;
  if (typeof chatId !== 'string' || !chatId) throw invalidParam('id', "must be the chat's id");
  const all = (Array.isArray(body.messages) ? body.messages : [body.message ?? null]).filter(isJsonObject);
  // An approval may be on an earlier message, which the request then names.
  const newest = all.findLast(({ id }) => id === messageId) ?? all.at(-1);
  const parts = (Array.isArray(newest?.parts) ? newest.parts : []).filter(isJsonObject);
  const read = (id: string, sent: object[]): Message => {
    // An edited message keeps its id, and is no repeat.
    const message = {
      messageId: `${id}#${digest(sent).slice(0, 8)}`,
      contextId: chatId,
      role: 'ROLE_USER',
      parts: sent,
    };
    return readSendRequest({ message }, '1.0', limits).message;
  };
  const regenerates = trigger === 'regenerate-message';
  const shownQuestion = (taskId: string): string | undefined => questionShownIn(all, taskId);
  const isAnswer = parts.some(({ type }) => type === 'data-answer');
  if (newest?.role === 'user' && typeof newest.id === 'string')
    return {
      chatId,
      regenerates,
      shownQuestion,
      askingId: askerIn(all),
      isAnswer,
      isEdit: newest.id === messageId && Array.isArray(body.messages),
      message: read(newest.id, parts.flatMap(partOf)),
    };

  const decided = parts.findLast(({ state }) => state === 'approval-responded')?.approval;
  const { id, approved } = isJsonObject(decided) ? decided : ({} as JsonObject);
  if (typeof id !== 'string' || typeof approved !== 'boolean')
    throw invalidParam('messages', "must end in the user's message, with its id, or in an approval");
  const [taskId = '', questionId = ''] = id.split('/');
  // The person at the page has pressed the button.
  const answer = answerPart({ data: { approved }, id: questionId, fromPerson: true });
  return {
    chatId,
    regenerates,
    shownQuestion,
    approval: { taskId, questionId, approved },
    message: read(id, [answer]),
  };
}

function askerIn(messages: JsonObject[]): string | undefined {
  const { taskId, questionId } = objectOf(messages.findLast(({ role }) => role === 'assistant')?.metadata);
  return questionId && typeof taskId === 'string' ? taskId : undefined;
}

function questionShownIn(messages: JsonObject[], taskId: string): string | undefined {
  const ours = messages.filter(({ metadata }) => objectOf(metadata).taskId !== undefined);
  const last = ours.findLast(({ metadata }) => objectOf(metadata).taskId === taskId);
  const { questionId } = objectOf(last?.metadata);
  return typeof questionId === 'string' ? questionId : ours[0] && '';
}

/** The id under which the page knows a stored message. */
export function pageIdOf({ messageId }: Message): string {
  return messageId.replace(/#[\w-]{8}\+*$/, '');
}

function partOf({ type, text, url, mediaType, filename, data }: JsonObject): object[] {
  if (type === 'text') return text === '' ? [] : [{ text }];
  if (type === 'file') return [{ url, mediaType, filename }];
  return typeof type === 'string' && type.startsWith('data-') ? [{ data }] : [];
}

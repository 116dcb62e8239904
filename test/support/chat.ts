import { Chat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from 'ai';
import { eventually } from './eventually.js';

/** The class behind `useChat`, as one user with one chat. */
export function chatAt(
  api: string,
  { id, user, messages }: { id?: string; user?: string; messages?: UIMessage[] } = {},
) {
  const headers: Record<string, string> = user ? { authorization: `Bearer ${user}` } : {};
  const chat = new Chat({
    id,
    messages,
    transport: new DefaultChatTransport({ api, headers }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const get = (path = '') => fetch(`${api}/${chat.id}${path}`, { headers });
  return {
    chat,
    get,
    say: (text: string) => chat.sendMessage({ text }),
    shown: () => linesOf(chat.messages),
    stored: async () => (await (await get()).json()) as UIMessage[],
    post: (body: object) =>
      fetch(api, {
        method: 'POST',
        headers: { ...headers, 'content-type': 'application/json' },
        body: JSON.stringify({ id: chat.id, ...body }),
      }),
    async decide(approved: boolean) {
      const part: any = chat.messages
        .flatMap(({ parts }) => parts)
        .findLast((one: any) => one.state === 'approval-requested');
      await chat.addToolApprovalResponse({ id: part.approval.id, approved });
      // The SDK's rule for sending by itself looks at the last message alone.
      if (!JSON.stringify(chat.lastMessage).includes(part.approval.id)) await chat.sendMessage();
      await eventually(() =>
        expect([chat.status, JSON.stringify(chat.messages).includes('approval-responded')]).toEqual([
          'ready',
          false,
        ]),
      );
    },
  };
}

/** A line for each message, with the texts, and the type of each other part. */
export function linesOf(messages: UIMessage[]): string[] {
  const wordsOf = (part: any) =>
    part.type === 'step-start' ? [] : (part.text ?? `[${[part.type, part.state ?? []].flat().join(' ')}]`);
  return messages.map(({ role, parts }) => `${role}: ${parts.flatMap(wordsOf).join(' | ')}`);
}

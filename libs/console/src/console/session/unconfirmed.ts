import type { Message } from '../../../../a2a/src/wire/types.js';

/** Enough of a request to find its task, and to know the request if it is written again. */
export interface Trace {
  messageId: string;
  digest: string;
  contextId: string | undefined;
}

const PREFIX = 'sent:';

/** Stands in for the task's id, in the URL and the recent tasks, until the agent has given one. */
export function standInId({ messageId, digest, contextId = '' }: Trace): string {
  return `${PREFIX}${messageId}:${digest}:${contextId}`;
}

export function readStandInId(id: string | null | undefined): Trace | undefined {
  if (!id?.startsWith(PREFIX)) return undefined;
  const [messageId = '', digest = '', ...context] = id.slice(PREFIX.length).split(':');
  return { messageId, digest, contextId: context.join(':') || undefined };
}

export function traceOf({ messageId, contextId, parts, metadata, taskId }: Message): Trace {
  // FNV-1a, since `crypto.subtle` is missing from pages served over plain HTTP.
  const said = JSON.stringify([parts, metadata, taskId]);
  let hash = 0x811c9dc5;
  for (let index = 0; index < said.length; index++)
    hash = Math.imul(hash ^ said.charCodeAt(index), 0x01000193);
  return { messageId, contextId, digest: (hash >>> 0).toString(36) };
}

import { subscribe, unsubscribe, type ChannelListener } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';

// A step that throws may have had its effect all the same, and then nothing may be undone as if it had not. Two things
// can show that: the error, and the HTTP requests that its work sent, since apps often throw an error of their own.

/** With these, a request may have arrived though its answer did not. */
const LOST_ANSWER =
  /^(AbortError|ECONNRESET|ECONNABORTED|ETIMEDOUT|EPIPE|UND_ERR_(SOCKET|(HEADERS|BODY)_TIMEOUT))$|Timeout|Connection/;
/** With these, it was never sent. */
const NOT_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
/** With these, a server or its gateway broke down part-way. A 503 says that it did not begin. */
const BROKE_DOWN = new Set<unknown>([500, 502, 504]);
/** A wrapper of `fetch` often has the status only in its message. */
const BROKE_DOWN_IN_WORDS = /\b(50[24]|(HTTP|status( code)?:?) 500)\b/i;
const READS = new Set(['GET', 'HEAD', 'OPTIONS']);

/** Whether work that threw this may have had its effect. */
export function leavesDoubt(error: unknown): boolean {
  const chain: Record<string, unknown>[] = [];
  for (let one = error; typeof one === 'object' && one && chain.length < 6; one = chain.at(-1)?.cause)
    chain.push(one as Record<string, unknown>);
  if (chain.some(({ code }) => NOT_SENT.test(String(code)))) return false;
  return chain.some(
    ({ name, message, code, constructor, status, statusCode, response }) =>
      BROKE_DOWN_IN_WORDS.test(String(message)) ||
      [name, code, constructor?.name].some((word) => LOST_ANSWER.test(String(word))) ||
      [status, statusCode, (response as { status?: unknown } | undefined)?.status].some((one) =>
        BROKE_DOWN.has(one),
      ),
  );
}

interface Message {
  request: Pick<ClientRequest, 'method' | 'socket'>;
  response: Pick<IncomingMessage, 'statusCode'>;
}

/**
 * Follows the requests of `fetch` and `node:http`, on which other clients are built. One that can change something is
 * in the set that `current` gave as it was made, from when it is sent until an answer says what came of it.
 * Gives a function that stops this.
 */
export function watchRequests(current: () => Set<object> | undefined): () => void {
  const sets = new WeakMap<object, Set<object> | undefined>();
  const made = (request: Message['request']): unknown =>
    READS.has(request.method) || sets.set(request, current());
  const sent = (request: object): unknown => sets.get(request)?.add(request);
  const answered = ({ request, response: { statusCode = 0 } }: Message): unknown =>
    statusCode < 200 || BROKE_DOWN.has(statusCode) || sets.get(request)?.delete(request);
  const listeners = Object.entries({
    'undici:request:create': ({ request }: Message) => made(request),
    'undici:client:sendHeaders': ({ request }: Message) => sent(request),
    'undici:request:headers': answered,
    'http.client.request.start': ({ request }: Message) => {
      made(request);
      if (request.socket?.connecting) request.socket.once('connect', () => sent(request));
      else sent(request);
    },
    'http.client.response.finish': answered,
  }) as [string, ChannelListener][];
  for (const [channel, listener] of listeners) subscribe(channel, listener);
  return () => listeners.forEach(([channel, listener]) => unsubscribe(channel, listener));
}

import { subscribe, unsubscribe, type ChannelListener } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { HttpException } from '@nestjs/common';
import { isLibraryError } from './errors.js';

// A step that throws may have had its effect all the same, and then nothing may be undone as if it had not. Two things
// can show that: the error, and the HTTP requests that its work sent, since apps often throw an error of their own.

/** With these, a request may have arrived though its answer did not. */
const LOST_ANSWER =
  /^(AbortError|ECONNRESET|ECONNABORTED|ETIMEDOUT|EPIPE|UND_ERR_(SOCKET|(HEADERS|BODY)_TIMEOUT))$|Timeout|Connection/;
/** With these, it was never sent. */
const NOT_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
/** With these, a server or its gateway broke down part-way. A 501 or a 503 says that it did not begin. */
const BROKE_DOWN = /^5(?!0[13])\d\d$/;
/** A wrapper of `fetch` often has the status only in its message. */
const BROKE_DOWN_IN_WORDS = /\b(50[24]|bad gateway|gateway time-?out|(HTTP|status( code)?:?) 500)\b/i;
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
        BROKE_DOWN.test(String(one)),
      ),
  );
}

/** The requests of one attempt of a step, as far as they can change something. */
export class Requests {
  /** Those that have been sent, and whose result is not known. */
  readonly open = new Set<object>();
  isLastAccepted = false;

  /**
   * An API may accept a request and decline in its answer, for which the app throws on purpose. Any other error after
   * that, such as the database's or a parser's, comes after the effect.
   */
  leaveDoubt(error: unknown): boolean {
    const isMeant =
      isLibraryError(error) ||
      (error instanceof HttpException && error.getStatus() < 500) ||
      (error instanceof Error && error.constructor.name === 'Error' && !('code' in error));
    return this.open.size > 0 || (this.isLastAccepted && !isMeant);
  }
}

interface Message {
  request: Pick<ClientRequest, 'method' | 'socket'>;
  response: Pick<IncomingMessage, 'statusCode' | 'once'>;
}

/**
 * Follows the requests of `fetch` and `node:http`, on which other clients are built, and notes each in what `current`
 * gave as it was made. Gives a function that stops this.
 */
export function watchRequests(current: () => Requests | undefined): () => void {
  const owners = new WeakMap<object, Requests>();
  const made = ({ request }: Message): void => {
    const owner = READS.has(request.method) ? undefined : current();
    if (owner) owners.set(request, Object.assign(owner, { isLastAccepted: false }));
  };
  const sent = ({ request }: Message): unknown => owners.get(request)?.open.add(request);
  const answered = ({ request, response: { statusCode = 0 } }: Message): void => {
    const owner = owners.get(request);
    if (!owner || statusCode < 200 || BROKE_DOWN.test(String(statusCode))) return;
    owner.open.delete(request);
    owner.isLastAccepted = statusCode < 400;
  };
  const listeners = Object.entries({
    'undici:request:create': made,
    'undici:client:sendHeaders': sent,
    'undici:request:headers': answered,
    'undici:request:error': (message: Message) =>
      owners.get(message.request)?.isLastAccepted && sent(message),
    'http.client.request.start': (message: Message) => {
      const { socket } = message.request;
      made(message);
      if (socket?.connecting) socket.once('connect', () => sent(message));
      else sent(message);
    },
    'http.client.response.finish': (message: Message) => {
      const { request, response } = message;
      answered(message);
      if (owners.has(request)) response.once('aborted', () => sent(message));
    },
  }) as [string, ChannelListener][];
  for (const [channel, listener] of listeners) subscribe(channel, listener);
  return () => listeners.forEach(([channel, listener]) => unsubscribe(channel, listener));
}

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';

export interface RawReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  /** The body, if it is JSON. */
  json: any;
  /** The data of each event, if it is a stream. */
  events: any[];
}

export interface RawRequest {
  method?: string;
  /** `undefined` leaves a default header out. */
  headers?: Record<string, string | undefined>;
  /** A string or a Buffer is sent as it is, the rest as JSON. */
  body?: unknown;
}

/** Sends what a client library would not: any header, any bytes. */
export async function raw(url: string, { method, headers, body }: RawRequest = {}): Promise<RawReply> {
  const all = { 'content-type': body === undefined ? undefined : 'application/json', ...headers };
  const sending = request(url, {
    method: method ?? (body === undefined ? 'GET' : 'POST'),
    headers: Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)),
  });
  sending.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  const [response] = (await once(sending, 'response')) as [IncomingMessage];
  const content = await text(response);
  const type = response.headers['content-type'] ?? '';
  return {
    status: response.statusCode ?? 0,
    headers: response.headers,
    text: content,
    json: content && type.includes('json') ? JSON.parse(content) : undefined,
    events: content
      .split('\n')
      .filter((line) => type === 'text/event-stream' && line.startsWith('data: '))
      .map((line) => JSON.parse(line.slice('data: '.length))),
  };
}

export function envelope(method: string, params?: unknown): object {
  return { jsonrpc: '2.0', id: 7, method, params };
}

/** The params of a send to one skill. */
export function sendTo(skillId: string, parts: unknown[] = [{ text: 'hi' }], fields: object = {}): any {
  return { message: { messageId: randomUUID(), role: 'ROLE_USER', parts, metadata: { skillId }, ...fields } };
}

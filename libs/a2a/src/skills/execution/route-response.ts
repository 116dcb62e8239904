import { Readable } from 'node:stream';
import { HttpException, StreamableFile } from '@nestjs/common';
import { isContent } from '../../content/content.js';
import { essenceOf, isJsonMediaType, OCTET_STREAM } from '../../content/media-type.js';
import { isPlain } from '../../contracts/index.js';
import type { MemoryResponse } from '../../platform/outbound/in-memory.js';
import type { StandInReply, Visit } from '../nest/index.js';
import { bodyText, exceptionOf } from '../pipeline/index.js';
import type { SkillRoute } from '../route/index.js';
import { parsedIfJson } from '../../wire/json.js';

/** What the adapters' responses and the stand-in have in common. */
type Reply = Pick<StandInReply, 'statusCode' | 'status' | 'header' | 'getHeader'>;

/** What Nest does between a route's guards and its interceptors. */
export function beginResponse(reply: Reply, { status, headers }: SkillRoute): void {
  reply.status(status);
  for (const { name, value } of headers) reply.header(name, typeof value === 'function' ? value() : value);
}

/**
 * A route's result is its response. So the value is really sent, and what the app's hooks and middleware leave of
 * it is read back. `value` is given back as it is where `keepsValue` asks for that and nothing has changed it.
 */
export async function resultOfResponse(
  value: unknown,
  visit: Visit,
  reply: Reply,
  route: SkillRoute,
  keepsValue: boolean,
): Promise<unknown> {
  // An adapter would end a file's response in good order even if its stream failed.
  if (isBytes(value) || isContent(value)) return resultOfValue(value, reply, route);
  const response = await visit.answer(() => visit.adapter.reply(reply, value));
  return readResponse(response, route, value, keepsValue);
}

/** What a response holds. `value` is what it was made from, unless the app wrote it by itself. */
export async function readResponse(
  response: MemoryResponse,
  route: SkillRoute,
  value?: unknown,
  keepsValue = false,
): Promise<unknown> {
  const { status, headers, body } = response;
  if (status >= 300) throw await exceptionOf(response);
  const type = headers['content-type'];
  // Express sends a number or a boolean as if it were text.
  const isJson = isJsonMediaType(type) || ['number', 'boolean'].includes(typeof value);
  if (isFile(response, isJson))
    return new StreamableFile(body, { type, disposition: headers['content-disposition'] });
  const text = await bodyText(body);
  if (hasNoBody(status, route)) return undefined;
  if (text === '') return value === null || value === '' ? value : undefined;
  if (keepsValue && text === JSON.stringify(value)) return value;
  // Fastify sends a string as it is, whatever the route's type.
  return isJson ? parsedIfJson(text) : text;
}

/** What a route would send, where there is no response to read. */
export function resultOfValue(value: unknown, reply: Reply, route: SkillRoute): unknown {
  assertSuccess(reply, value);
  if (hasNoBody(reply.statusCode, route)) return undefined;
  const type = reply.getHeader('content-type') as string | undefined;
  const disposition = reply.getHeader('content-disposition') as string | undefined;
  if (value instanceof StreamableFile)
    return new StreamableFile(value.getStream(), { type, disposition, ...value.options });
  if (typeof value === 'string' && disposition)
    return new StreamableFile(Buffer.from(value), { type, disposition });
  return isBytes(value) ? new StreamableFile(value as Readable, { type, disposition }) : value;
}

/** A stream cannot go out inside an interceptor's envelope, so Nest sends the handler's own, if that is unread. */
export function unwrapped(value: unknown, own: unknown): unknown {
  const isUnread = own instanceof Response ? !own.bodyUsed : isByteStream(own) && !own.readableDidRead;
  return isUnread && isPlain(value) && Object.values(value).includes(own) ? own : value;
}

export function responseOf({ status, headers, body }: Response): MemoryResponse {
  return {
    status,
    headers: Object.fromEntries(headers),
    body: Readable.from(body ?? [], { objectMode: false }),
  };
}

export function assertSuccess({ statusCode }: Reply, body?: unknown): void {
  if (statusCode >= 300) throw new HttpException((body ?? '') as object, statusCode);
}

export function isByteStream(value: unknown): value is Readable {
  return value instanceof Readable && !value.readableObjectMode;
}

function isBytes(value: unknown): boolean {
  return value instanceof StreamableFile || value instanceof Uint8Array || isByteStream(value);
}

function hasNoBody(status: number, { method }: SkillRoute): boolean {
  return status === 204 || status === 205 || method === 'HEAD';
}

function isFile({ headers }: MemoryResponse, isJson: boolean): boolean {
  if (headers['content-disposition']) return true;
  const type = headers['content-type'];
  return !isJson && type !== undefined && !/^text\/|xml$/.test(essenceOf(type) ?? OCTET_STREAM);
}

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

/** A route's result is its response. This gives the one for a single call of its handler. */
export class RouteResponse {
  private written: Promise<unknown> | undefined;

  /** `publish` takes a file that the app writes by itself, at once, since only that reads it. */
  constructor(
    private readonly route: SkillRoute,
    private readonly reply: StandInReply,
    private readonly visit: Visit | undefined,
    private readonly publish: (file: StreamableFile) => void,
  ) {
    // Nest does this between a route's guards and its interceptors.
    reply.status(route.status);
    for (const { name, value } of route.headers)
      reply.header(name, typeof value === 'function' ? value() : value);
    // A handler may wait until what it writes has been read, as with `await pipeline(file, response)`.
    visit?.unasked.then(() => this.readWritten(visit)).catch(() => undefined);
  }

  /**
   * The value is really sent, and what the app's hooks and middleware leave of it is read back. It is given back as it
   * is where `keepsValue` asks for that and nothing has changed it. `own` is the handler's, before any interceptor.
   */
  async resultOf(given: unknown, own: unknown, keepsValue: boolean): Promise<unknown> {
    const { route, reply, visit } = this;
    const value = unwrapped(given, own);
    if (visit && (route.writesResponse || visit.isAnswered)) return this.readWritten(visit);
    // Of the adapters only Fastify sends a `Response`, such as that of `fetch`. On Express, Nest's router does.
    if (value instanceof Response && visit?.adapter.getType() !== 'fastify')
      return readResponse(responseOf(value), route);
    if (!visit) return this.resultOfValue(reply.headersSent ? reply.body : value);
    // An adapter would end a file's response in good order even if its stream failed.
    if (isBytes(value) || isContent(value)) return this.resultOfValue(value);
    const response = await visit.answer(() => visit.adapter.reply(reply, value));
    return readResponse(response, route, value, keepsValue);
  }

  assertSuccess(body?: unknown): void {
    const { statusCode } = this.reply;
    if (statusCode >= 300) throw new HttpException((body ?? '') as object, statusCode);
  }

  private readWritten(visit: Visit): Promise<unknown> {
    return (this.written ??= visit.response
      .then((response) => readResponse(response, this.route))
      .then((sent) => (sent instanceof StreamableFile ? this.publish(sent) : sent)));
  }

  /** What a route would send, where there is no response to read. */
  private resultOfValue(value: unknown): unknown {
    const { route, reply } = this;
    this.assertSuccess(value);
    if (hasNoBody(reply.statusCode, route)) return undefined;
    const type = reply.getHeader('content-type') as string | undefined;
    const disposition = reply.getHeader('content-disposition') as string | undefined;
    if (value instanceof StreamableFile)
      return new StreamableFile(value.getStream(), { type, disposition, ...value.options });
    if (typeof value === 'string' && disposition)
      return new StreamableFile(Buffer.from(value), { type, disposition });
    return isBytes(value) ? new StreamableFile(value as Readable, { type, disposition }) : value;
  }
}

/** What a response holds. `value` is what it was made from, unless the app wrote it by itself. */
async function readResponse(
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

/** A stream cannot go out inside an interceptor's envelope, so Nest sends the handler's own, if that is unread. */
function unwrapped(value: unknown, own: unknown): unknown {
  const isUnread = own instanceof Response ? !own.bodyUsed : isByteStream(own) && !own.readableDidRead;
  return isUnread && isPlain(value) && Object.values(value).includes(own) ? own : value;
}

function responseOf({ status, headers, body }: Response): MemoryResponse {
  return {
    status,
    headers: Object.fromEntries(headers),
    body: Readable.from(body ?? [], { objectMode: false }),
  };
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

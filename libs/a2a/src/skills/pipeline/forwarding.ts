import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { ForbiddenException, HttpException } from '@nestjs/common';
import type { MemoryRequest, MemoryResponse } from '../../platform/outbound/in-memory.js';
import type { Arrival, NestInternals, Visit } from '../nest/index.js';
import { parsedIfJson } from '../../wire/json.js';
import { refusal } from './refusal.js';

// What passes between a caller's own request and one that is made for it in memory, as it would through a proxy.

/** About the caller's own message, or about a cached or compressed form of a response that it has never seen. */
const NOT_SENT =
  /^(:|content-|if-(none-match|modified-since|range)$|(accept|accept-encoding|connection|expect|keep-alive|range|te|transfer-encoding|upgrade)$)/;
const NOT_RETURNED =
  /^(content-|access-control-|(cache-control|connection|date|etag|expires|keep-alive|last-modified|transfer-encoding|vary)$)/;

interface CallerRequest {
  headers: IncomingHttpHeaders;
  socket?: MemoryRequest['peer'];
}

interface CallerReply {
  headersSent?: boolean;
  sent?: boolean;
  getHeader(name: string): unknown;
  header(name: string, value: unknown): unknown;
  append?(name: string, value: unknown): unknown;
}

/** A caller's request and the response to it, as either adapter or gRPC has them. */
export interface Exchange {
  request: object;
  reply: object;
}

/**
 * Sends the app a request in the caller's name. The caller's own headers win over `defaults`, since a gateway may
 * have set them. The response's headers, such as a cookie or a challenge, go back to the caller while they can.
 * Resolves once the request has come through the middleware. A refusal on its way is an `A2aError`.
 */
export async function visitFor(
  { server }: NestInternals,
  caller: Exchange,
  sent: MemoryRequest,
  defaults?: IncomingHttpHeaders,
): Promise<{ visit: Visit; arrival: Arrival }> {
  sent.headers = { accept: 'application/json', ...defaults, ...headersFrom(caller.request), ...sent.headers };
  sent.peer = (caller.request as CallerRequest).socket;
  const visit = await server.visit(sent);
  visit.response
    .then((response) => returnHeaders(response, caller.reply as CallerReply))
    .catch(() => undefined);
  return { visit, arrival: (await visit.arrived) ?? (await refuseAsAnswered(visit)) };
}

/** Those of a caller's headers that a request in its name has too. */
export function headersFrom(request: object): IncomingHttpHeaders {
  const { headers: own } = request as CallerRequest;
  const headers: IncomingHttpHeaders = own[':authority'] ? { host: own[':authority'] as string } : {};
  for (const name in own) if (!NOT_SENT.test(name)) headers[name] = own[name];
  return headers;
}

function returnHeaders({ headers }: MemoryResponse, reply: CallerReply): void {
  if (reply.headersSent || reply.sent) return;
  for (const name in headers) {
    if (name === 'set-cookie' && reply.append) reply.append(name, headers[name]);
    else if (name === 'set-cookie' || (!NOT_RETURNED.test(name) && reply.getHeader(name) === undefined))
      reply.header(name, headers[name]);
  }
}

/** Throws what it means that the app has answered a visit before its handler. */
export async function refuseAsAnswered(visit: Visit): Promise<never> {
  const answer = await exceptionOf(await visit.response);
  // A redirect to a login page, or an answer from a cache, has no place in the protocol.
  throw refusal(answer.getStatus() < 400 ? new ForbiddenException() : answer, undefined);
}

/** A response as the exception that it stands for. */
export async function exceptionOf({ status, body }: MemoryResponse, cause?: unknown): Promise<HttpException> {
  const text = await bodyText(body);
  // Middleware often answers in plain words.
  const said = parsedIfJson(text);
  return new HttpException(typeof said === 'object' && said !== null ? said : text, status, { cause });
}

export function bodyText(body: Readable): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    if (body.errored) reject(body.errored);
    body.on('data', (chunk: Buffer) => chunks.push(chunk));
    body.on('end', () => resolve(Buffer.concat(chunks).toString())).on('error', reject);
  });
}

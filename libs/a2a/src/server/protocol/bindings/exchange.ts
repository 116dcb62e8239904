import type { Readable } from 'node:stream';
import type { A2aError } from '../../../wire/errors.js';
import type { ProtocolVersion } from '../../../wire/types.js';
import type { ServiceParameters } from '../../../wire/negotiate.js';
import type { Endpoint } from '../endpoint.js';
import type { Call } from '../operations.js';

/** A request's JSON. One that is refused may still have enough of a value to give the request's id. */
export interface RequestBody {
  value?: unknown;
  error?: A2aError;
}

/** An HTTP request, whichever adapter took it. */
export interface HttpRequest extends Pick<Call, 'request' | 'reply' | 'headers' | 'onClose'> {
  /** Scheme, host and port, as the caller sees them. */
  origin: string;
  query: URLSearchParams | undefined;
  /** The route's `{name}` segments, decoded. */
  params: Record<string, string>;
  body: RequestBody;
}

export interface HttpResponse {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string>;
  /** A stream is destroyed if the caller leaves. */
  body?: string | Buffer | Readable;
}

export interface HttpRoute {
  verb: 'GET' | 'HEAD' | 'POST' | 'DELETE';
  /** Below the agent's path, with `{name}` for a variable. */
  template: string;
  answer(request: HttpRequest): Promise<HttpResponse>;
}

export function readRoutes(template: string, answer: HttpRoute['answer']): HttpRoute[] {
  return (['GET', 'HEAD'] as const).map((verb) => ({ verb, template, answer }));
}

export function agentUrlOf(endpoint: Endpoint, request: HttpRequest): string {
  return (endpoint.publicUrl ?? request.origin) + endpoint.agent.path;
}

/** The headers, with the version from the query where no header gives it (spec 3.6.1). */
export function serviceParameters({ headers, query }: HttpRequest): ServiceParameters {
  if (!query || headers['a2a-version']) return headers;
  return { ...headers, 'a2a-version': query.get('A2A-Version') ?? query.get('a2a-version') ?? undefined };
}

export function callOf(endpoint: Endpoint, http: HttpRequest, version: ProtocolVersion): Call {
  const { request, reply, headers, onClose } = http;
  return { request, reply, headers, onClose, version, agentUrl: agentUrlOf(endpoint, http), extensions: [] };
}

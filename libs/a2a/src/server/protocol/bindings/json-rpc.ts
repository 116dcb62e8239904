import { JSON_RPC_DIALECTS } from '../../../wire/dialects.js';
import { A2aError, jsonRpcError, jsonRpcStatus, quote } from '../../../wire/errors.js';
import { isJsonObject, objectOf } from '../../../wire/json.js';
import { JSON_RPC_METHODS, type Method, methodName } from '../../../wire/methods.js';
import type { ProtocolVersion } from '../../../wire/types.js';
import type { Endpoint } from '../endpoint.js';
import type { HttpRequest, HttpResponse, RequestBody, HttpRoute } from './exchange.js';
import { errorResponse, type Framing, respond } from './respond.js';
import { errorFrame, EVENT_STREAM } from './sse.js';

export function jsonRpcRoutes(endpoint: Endpoint): HttpRoute[] {
  const answer = (request: HttpRequest): Promise<HttpResponse> => answerJsonRpc(endpoint, request);
  return [
    { verb: 'POST', template: '', answer },
    { verb: 'POST', template: '/', answer },
  ];
}

export async function answerJsonRpc(endpoint: Endpoint, request: HttpRequest): Promise<HttpResponse> {
  const method = readMethod(request.body);
  const framing = new JsonRpcFraming(request.body.value, method);
  if (method instanceof A2aError) return errorResponse(endpoint, method, '1.0', framing);

  const response = await respond(endpoint, request, method, framing);
  if (typeof response.body !== 'string' || response.status !== 200 || !needsStream(method, request)) {
    return response;
  }
  return {
    status: 200,
    headers: { ...response.headers, 'content-type': EVENT_STREAM },
    body: errorFrame(response.body),
  };
}

/** 0.3 clients that asked for a stream discard any other answer unread, so their errors go in one. */
function needsStream({ operation, version }: Method, { headers }: HttpRequest): boolean {
  return (
    version === '0.3' &&
    (operation === 'SendStreamingMessage' || operation === 'SubscribeToTask') &&
    headers.accept?.includes(EVENT_STREAM) === true
  );
}

function readMethod({ value, error }: RequestBody): Method | A2aError {
  const invalid = (message: string): A2aError => error ?? new A2aError('InvalidRequest', message);
  const wrongShape = shapeError(value);
  if (wrongShape) return error ?? wrongShape;
  if (!isJsonObject(value)) return invalid('A JSON-RPC request must be an object.');
  if (value.jsonrpc !== '2.0') return invalid('jsonrpc must be "2.0".');
  if (value.id != null && !isId(value.id)) return invalid('id must be a string or a number.');
  if (typeof value.method !== 'string') return invalid('method must be a string.');
  return (
    JSON_RPC_METHODS.get(value.method) ??
    new A2aError('MethodNotFound', `There is no method ${quote(value.method)}.`)
  );
}

export function isId(id: unknown): boolean {
  return typeof id === 'string' || Number.isFinite(id);
}

class JsonRpcFraming implements Framing {
  readonly dialects = JSON_RPC_DIALECTS;
  private readonly envelope: { id?: unknown; params?: unknown };
  private readonly opening: string;

  constructor(
    body: unknown,
    private readonly method: Method | A2aError,
  ) {
    this.envelope = objectOf(body);
    const { id } = this.envelope;
    this.opening = `{"jsonrpc":"2.0","id":${isId(id) ? JSON.stringify(id) : 'null'},`;
  }

  params(version: ProtocolVersion): unknown {
    if (this.method instanceof A2aError) throw this.method;
    if (version === this.method.version) return this.envelope.params;
    const wanted = methodName({ operation: this.method.operation, version });
    throw new A2aError(
      'MethodNotFound',
      `A2A ${version} has no method ${methodName(this.method)}. Call ${wanted}, or send A2A-Version: ${this.method.version}.`,
    );
  }

  contentType(): string {
    return 'application/json; charset=utf-8';
  }

  result(value: unknown): string {
    return `${this.opening}"result":${JSON.stringify(value)}}`;
  }

  error(error: A2aError): string {
    return `${this.opening}"error":${JSON.stringify(jsonRpcError(error))}}`;
  }

  status(error: A2aError): number {
    return jsonRpcStatus(error);
  }
}

/** Refuses a body that is no single request. */
export function shapeError(body: unknown): A2aError | undefined {
  if (body === undefined) return new A2aError('ParseError', 'The body is empty. Send a JSON-RPC request.');
  if (!Array.isArray(body)) return undefined;
  return new A2aError('InvalidRequest', 'Batches are not supported. Send one request at a time.');
}

import type { Dialect } from '../../../wire/dialects.js';
import type { A2aError } from '../../../wire/errors.js';
import type { Method } from '../../../wire/methods.js';
import { negotiate } from '../../../wire/negotiate.js';
import type { ProtocolVersion } from '../../../wire/types.js';
import type { Endpoint } from '../endpoint.js';
import { callOf, type HttpRequest, type HttpResponse, serviceParameters } from './exchange.js';
import { callerError, refusalHeaders } from './failures.js';
import { eventStreamResponse } from './sse.js';

/** How a binding frames one request and its response. */
export interface Framing {
  dialects: Record<ProtocolVersion, Dialect>;
  /** The operation's params. Throws if the request does not make sense in this version. */
  params(version: ProtocolVersion): unknown;
  contentType(version: ProtocolVersion): string;
  /** The JSON text of a result, or of one event. */
  result(value: unknown): string;
  error(error: A2aError, version: ProtocolVersion): string;
  status(error: A2aError): number;
}

/** Runs one operation for an HTTP binding. It never rejects. */
export async function respond(
  endpoint: Endpoint,
  request: HttpRequest,
  { operation, version: implied }: Method,
  framing: Framing,
): Promise<HttpResponse> {
  const call = callOf(endpoint, request, implied);
  let echo: Record<string, string> = {};
  try {
    const outcome = await endpoint.operations.answer(call, operation, framing.dialects, () => {
      const agreed = negotiate(serviceParameters(request), endpoint.cards.extensions, implied);
      call.version = agreed.version;
      call.extensions = agreed.extensions;
      echo = agreed.echo;
      if (request.body.error) throw request.body.error;
      return framing.params(call.version);
    });
    if ('events' in outcome) {
      return eventStreamResponse(outcome.events, echo, {
        event: (event) => framing.result(outcome.writer.write(event)),
        end: () => outcome.writer.end().map((event) => framing.result(event)),
        error: (thrown) => framing.error(callerError(thrown), call.version),
      });
    }
    const headers = {
      'content-type': framing.contentType(call.version),
      'cache-control': 'no-store',
      ...echo,
    };
    return { status: 200, headers, body: framing.result(outcome.result) };
  } catch (thrown) {
    return errorResponse(endpoint, callerError(thrown), call.version, framing, echo);
  }
}

export function errorResponse(
  endpoint: Endpoint,
  error: A2aError,
  version: ProtocolVersion,
  framing: Pick<Framing, 'contentType' | 'error' | 'status'>,
  echo: Record<string, string> = {},
): HttpResponse {
  return {
    status: framing.status(error),
    headers: {
      'content-type': framing.contentType(version),
      'cache-control': 'no-store',
      ...echo,
      ...refusalHeaders(error, endpoint),
    },
    body: framing.error(error, version),
  };
}

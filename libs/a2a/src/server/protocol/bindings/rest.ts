import { REST_DIALECTS } from '../../../wire/dialects.js';
import { A2aError, ERROR_CODES, restError } from '../../../wire/errors.js';
import { isJsonObject } from '../../../wire/json.js';
import { JSON_RPC_METHODS, REST_ROUTES, type Method } from '../../../wire/methods.js';
import type { Endpoint } from '../endpoint.js';
import type { HttpRequest, HttpRoute } from './exchange.js';
import { answerJsonRpc } from './json-rpc.js';
import { type Framing, respond } from './respond.js';

export function restRoutes(endpoint: Endpoint): HttpRoute[] {
  return REST_ROUTES.map((route) => ({
    verb: route.verb,
    template: route.template,
    answer: (request) =>
      isSend(route) && isJsonRpcSend(request)
        ? answerJsonRpc(endpoint, request)
        : // A POST's fields are in its body. Its query may hold an API key, under a name such as `token`.
          respond(
            endpoint,
            request,
            route,
            restFraming(request, route.verb === 'POST' ? undefined : request.query),
          ),
  }));
}

/** Copilot Studio is set up with the URL of a send, and posts JSON-RPC to it. */
function isJsonRpcSend({ body: { value } }: HttpRequest): boolean {
  if (!isJsonObject(value) || value.message || typeof value.method !== 'string') return false;
  return isSend(JSON_RPC_METHODS.get(value.method));
}

function isSend(method: Method | undefined): boolean {
  return method?.operation === 'SendMessage' || method?.operation === 'SendStreamingMessage';
}

export function restFraming({ headers, body, params }: HttpRequest, query?: URLSearchParams): Framing {
  return {
    dialects: REST_DIALECTS,
    params() {
      const fields = body.value ?? {};
      if (!isJsonObject(fields)) throw new A2aError('InvalidRequest', 'The body must be a JSON object.');
      return { ...(query && Object.fromEntries(query)), ...fields, ...params };
    },
    contentType(version) {
      // Many HTTP libraries parse only application/json, so A2A's own type goes to those who name it.
      const named = `${String(headers.accept)} ${String(headers['content-type'])}`.includes('a2a+json');
      return `application/${named && version === '1.0' ? 'a2a+json' : 'json'}; charset=utf-8`;
    },
    result: (value) => JSON.stringify(value),
    error: (error, version) => JSON.stringify(restError(error, version)),
    status: ({ kind }) => ERROR_CODES[kind].http,
  };
}

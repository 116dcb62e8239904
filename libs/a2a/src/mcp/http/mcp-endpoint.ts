import { randomUUID } from 'node:crypto';
import { createMcpHandler, type McpHttpHandler } from '@modelcontextprotocol/server';
import type { ServedAgent } from '../../http/site-binding.js';
import { callOf, type HttpRequest, type HttpResponse } from '../../protocol/bindings/exchange.js';
import { callerError, refusalHeaders } from '../../protocol/bindings/failures.js';
import { ERROR_CODES } from '../../wire/error-forms.js';
import { A2aError } from '../../wire/errors.js';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import { cancelCall } from '../calls/cancellation.js';
import { Exchange } from '../calls/exchange.js';
import type { McpSettings } from '../options.js';
import { Toolbox } from '../tools/toolbox.js';
import { bearerChallenge, checkOrigin } from './protection.js';
import { fromWebResponse } from './responses.js';
import { ToolServer } from './tool-server.js';

/** Those that the SDK reads. */
const PROTOCOL_HEADER = /^(mcp-|accept$|content-type$)/;

/** One agent's MCP URL. The SDK speaks the protocol; this stands between it and the app's adapter and guards. */
export class McpEndpoint {
  private readonly toolbox: Toolbox;
  private readonly handler: McpHttpHandler;
  private readonly exchanges = new WeakMap<Request, Exchange>();

  constructor(
    private readonly served: ServedAgent,
    private readonly settings: Required<McpSettings>,
  ) {
    this.toolbox = new Toolbox(served.agent, served.endpoint.limits);
    this.handler = createMcpHandler(({ requestInfo }) => new ToolServer(this.exchanges.get(requestInfo!)!));
  }

  /** It never rejects. */
  async answer(verb: string, http: HttpRequest): Promise<HttpResponse> {
    const { served, settings } = this;
    const message = isJsonObject(http.body.value) ? http.body.value : {};
    try {
      checkOrigin(served.endpoint, http, settings.allowedOrigins);
      const call = callOf(served.endpoint, http, '1.0');
      call.protocol = 'mcp';
      const exchange = new Exchange(served, this.toolbox, call, settings.waitMs);
      const isForTools = verb === 'POST' && (await this.admit(exchange, http, message));
      const response = await this.pass(exchange, verb, http);
      // The SDK has found fault with the request, which only those whom the guards let through are to hear.
      if (isForTools && !exchange.isHandled) await served.operations.admit(call, 'SendMessage');
      if (exchange.refusal) throw exchange.refusal;
      // Nothing is kept under it. It only tells one client's request ids from another's, for `cancelCall`.
      if (message.method === 'initialize') response.headers['mcp-session-id'] = randomUUID();
      return response;
    } catch (thrown) {
      return this.refuse(callerError(thrown), http, message);
    }
  }

  /** Runs the agent's guards, unless the request is for tools, whose handlers run the right ones. It says which. */
  private async admit(exchange: Exchange, { body }: HttpRequest, message: JsonObject): Promise<boolean> {
    const { method, params } = message;
    const error = body.error ?? shapeError(body.value);
    if (!error && (method === 'tools/call' || method === 'tools/list')) return true;
    if (!error && method === 'notifications/cancelled' && isJsonObject(params))
      await cancelCall(exchange, params.requestId);
    else await this.served.operations.admit(exchange.call, 'GetExtendedAgentCard');
    if (error) throw error;
    return false;
  }

  private async pass(exchange: Exchange, method: string, http: HttpRequest): Promise<HttpResponse> {
    const headers: Record<string, string> = {};
    for (const name in http.headers)
      if (PROTOCOL_HEADER.test(name)) headers[name] = String(http.headers[name]);
    const request = new Request(http.origin + this.settings.path, { method, headers });
    this.exchanges.set(request, exchange);
    const response = await this.handler.fetch(request, { parsedBody: http.body.value });
    return fromWebResponse(response, () => exchange.isAnswered);
  }

  private refuse(error: A2aError, http: HttpRequest, { id }: JsonObject): HttpResponse {
    const { endpoint } = this.served;
    const { authorizationServers, path } = this.settings;
    const { kind, message } = error;
    // The only type that can be wrong here is the body's, for which MCP has a status and no code.
    const { http: status, jsonRpc: code } =
      kind === 'ContentTypeNotSupported' ? { http: 415, jsonRpc: -32000 } : ERROR_CODES[kind];
    const headers: Record<string, string> = {
      'content-type': 'application/json; charset=utf-8',
      'cache-control': 'no-store',
      ...refusalHeaders(error, endpoint),
    };
    if (kind === 'Unauthenticated' && authorizationServers.length > 0)
      headers['www-authenticate'] = bearerChallenge(endpoint, http, path);
    const isId = typeof id === 'string' || typeof id === 'number';
    const body = JSON.stringify({ jsonrpc: '2.0', id: isId ? id : null, error: { code, message } });
    return { status, headers, body };
  }
}

function shapeError(body: unknown): A2aError | undefined {
  if (body === undefined) return new A2aError('ParseError', 'The body is empty. Send a JSON-RPC request.');
  if (!Array.isArray(body)) return undefined;
  return new A2aError('InvalidRequest', 'Batches are not supported. Send one request at a time.');
}

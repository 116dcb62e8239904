import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import type { ReadableStream } from 'node:stream/web';
import {
  createMcpHandler,
  fromJsonSchema,
  McpServer,
  type McpHttpHandler,
} from '@modelcontextprotocol/server';
import type { ServedAgent } from '../http/site-binding.js';
import { callOf, type HttpRequest, type HttpResponse } from '../protocol/bindings/exchange.js';
import { callerError } from '../protocol/bindings/failures.js';
import { errorResponse } from '../protocol/bindings/respond.js';
import { EVENT_STREAM } from '../protocol/bindings/sse.js';
import { A2aError, ERROR_CODES } from '../../wire/errors.js';
import { isJsonObject, objectOf, type JsonObject } from '../../wire/json.js';
import { isId, shapeError } from '../protocol/bindings/json-rpc.js';
import { Exchange, TASKS_EXTENSION } from './calls/exchange.js';
import { cancelCall } from './calls/task-actions.js';
import { callTaskMethod, TASK_METHODS } from './calls/task-methods.js';
import { callTool, listTools } from './calls/tool-methods.js';
import type { McpSettings } from './options.js';
import { checkOrigin } from './protection.js';
import { Toolbox } from './tools/toolbox.js';

/** Those that the SDK reads. */
const PROTOCOL_HEADER = /^(mcp-|accept$|content-type$)/;

const HANDLED: unknown[] = ['tools/list', 'tools/call', ...TASK_METHODS];

const TASK_PARAMS = fromJsonSchema<{ taskId: string }>({
  type: 'object',
  properties: { taskId: { type: 'string' } },
  required: ['taskId'],
});

/** One agent's MCP URL. The SDK speaks the protocol; this stands between it and the app's adapter and guards. */
export class McpEndpoint {
  private readonly toolbox: Toolbox;
  private readonly handler: McpHttpHandler;
  private readonly exchanges = new WeakMap<Request, Exchange>();

  constructor(
    private readonly served: ServedAgent,
    private readonly settings: Required<McpSettings>,
  ) {
    this.toolbox = new Toolbox(served.agent, served.endpoint.limits, settings);
    this.handler = createMcpHandler(({ requestInfo }) => new ToolServer(this.exchanges.get(requestInfo!)!));
  }

  /** It never rejects. */
  async answer(verb: string, http: HttpRequest): Promise<HttpResponse> {
    const { served, settings } = this;
    const message = objectOf(http.body.value);
    try {
      checkOrigin(served.endpoint, http, settings.allowedOrigins);
      const call = callOf(served.endpoint, http, '1.0');
      call.protocol = 'mcp';
      call.namesItsTask = true;
      const exchange = new Exchange(served, this.toolbox, call, settings.waitMs);
      const isLeftToHandler = verb === 'POST' && (await this.admit(exchange, http, message));
      const response = await this.pass(exchange, verb, http);
      // The SDK has found fault with the request, which only those whom the guards let through are to hear.
      if (isLeftToHandler && !exchange.isHandled) await served.operations.admit(call, 'SendMessage');
      if (exchange.refusal) throw exchange.refusal;
      // Nothing is kept under it. It only tells one client's request ids from another's, for `cancelCall`.
      if (message.method === 'initialize') response.headers['mcp-session-id'] = randomUUID();
      return response;
    } catch (thrown) {
      return this.refuse(callerError(thrown), message);
    }
  }

  /** Runs the agent's guards, unless the request has a handler of ours, which runs the right ones. It says which. */
  private async admit(exchange: Exchange, { body }: HttpRequest, message: JsonObject): Promise<boolean> {
    const { method, params } = message;
    const error = body.error ?? shapeError(body.value);
    if (!error && HANDLED.includes(method)) return true;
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

  private refuse(error: A2aError, { id }: JsonObject): HttpResponse {
    const { kind, message } = error;
    // The only type that can be wrong here is the body's, for which MCP has a status and no code.
    const { http: status, jsonRpc: code } =
      kind === 'ContentTypeNotSupported' ? { http: 415, jsonRpc: -32000 } : ERROR_CODES[kind];
    return errorResponse(this.served.endpoint, error, '1.0', {
      status: () => status,
      contentType: () => 'application/json; charset=utf-8',
      error: () => JSON.stringify({ jsonrpc: '2.0', id: isId(id) ? id : null, error: { code, message } }),
    });
  }
}

/**
 * The SDK's server for one request. Tools are not registered with it, since it would then validate their arguments
 * itself: before the guards, and in other words than the skill's contract.
 */
class ToolServer extends McpServer {
  constructor(private readonly exchange: Exchange) {
    const { id, name, version, description } = exchange.served.endpoint.agent;
    super({ name: id, title: name, version }, { instructions: description });
    this.server.registerCapabilities({ tools: {}, extensions: { [TASKS_EXTENSION]: {} } });
    this.server.setRequestHandler('tools/list', (_, context) =>
      exchange.handle(context, () => listTools(exchange)),
    );
    this.server.setRequestHandler('tools/call', ({ params }, context) =>
      exchange.handle(context, () => callTool(exchange, params, context)),
    );
    for (const method of TASK_METHODS) {
      this.server.setRequestHandler(method, { params: TASK_PARAMS }, ({ taskId }, context) =>
        exchange.handle(context, () =>
          callTaskMethod(exchange, method, taskId, context.mcpReq.inputResponses),
        ),
      );
    }
  }

  /** By this the SDK holds `Mcp-Param-*` headers to the arguments that a schema's `x-mcp-header` names. */
  override toolInputSchemaJson(name: string): Record<string, unknown> | undefined {
    return this.exchange.toolbox.named(name)?.input.schema;
  }
}

/**
 * The SDK's response as ours. It resolves only once the body has begun: the SDK opens a stream before any handler
 * has run, and a refusal by the guards still needs its HTTP status. `isAnswered` says that no more than the
 * result is to come, so that a quick call is sent in one piece.
 */
async function fromWebResponse(response: Response, isAnswered: () => boolean): Promise<HttpResponse> {
  const { status } = response;
  const headers = Object.fromEntries(response.headers);
  // HTTP/2 forbids it.
  delete headers.connection;
  headers['cache-control'] = 'no-store, no-transform';
  const body = response.body as ReadableStream<Uint8Array> | null;
  if (!body) return { status, headers };

  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    chunks.push(read.value);
    if (headers['content-type'] !== EVENT_STREAM || isAnswered()) continue;
    reader.releaseLock();
    const rest = Readable.fromWeb(body);
    rest.unshift(Buffer.concat(chunks));
    return { status, headers, body: rest };
  }
  return { status, headers, body: Buffer.concat(chunks).toString() };
}

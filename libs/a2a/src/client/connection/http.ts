import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { request } from 'undici';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { ERROR_CODES } from '../../wire/errors.js';
import type { ParentTask } from '../../tasks/workflow/index.js';
import { isJsonObject, parsedIfJson } from '../../wire/json.js';
import { AgentCallError, excerpt, type FailureDetails } from '../errors.js';

export const EVENT_STREAM = 'text/event-stream';

const MAX_REDIRECTS = 5;
/** A stream's end follows its last event closely, and waiting for it keeps the connection for the next call. */
const STREAM_END_MS = 50;

/** The errors after which no byte of the request has left. */
const NOT_CONNECTED = new Set([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
  'UND_ERR_INVALID_ARG',
  'CERT_HAS_EXPIRED',
  'DEPTH_ZERO_SELF_SIGNED_CERT',
  'SELF_SIGNED_CERT_IN_CHAIN',
  'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  'ERR_TLS_CERT_ALTNAME_INVALID',
]);

export interface HttpRequest {
  method: 'GET' | 'POST';
  url: URL;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  /** The task that it is made for. */
  parent?: ParentTask;
}

interface Response {
  statusCode: number;
  headers: IncomingHttpHeaders;
  body: Readable & { text(): Promise<string> };
}

/** Takes a request to the agent, and gives the response once that has begun. */
export type Carrier = (sent: HttpRequest) => Promise<Response>;

/** It uses undici's global dispatcher, so a proxy that the app has set for `fetch` applies. */
const NETWORK: Carrier = ({ url, method, headers, body, signal }) =>
  request(url, { method, headers, body, signal, headersTimeout: 0, bodyTimeout: 0 });

/**
 * HTTP to one agent. Anything but success is an `AgentCallError` that names the cause. A response must come whole
 * within `timeoutMs`; an event stream may last, but not fall silent for that long.
 */
export class AgentHttp {
  constructor(
    readonly agent: string,
    private readonly timeoutMs: number,
    private readonly carry = NETWORK,
  ) {}

  async text(sent: HttpRequest): Promise<string> {
    const deadline = this.deadline(sent);
    try {
      const response = await this.respond(sent, deadline.signal);
      if (sent.method === 'GET' && isEventStream(response)) {
        discard(response, 0);
        throw this.notJson(sent.url, 'an event stream');
      }
      return this.checked(sent.url, response, await response.body.text());
    } catch (error) {
      throw deadline.explain(error);
    } finally {
      deadline.clear();
    }
  }

  async *events(sent: HttpRequest): AsyncGenerator<EventSourceMessage, void> {
    const deadline = this.deadline(sent);
    const events: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (event) => event.data && events.push(event) });
    let response: Response | undefined;
    try {
      response = await this.respond(sent, deadline.signal);
      if (isEventStream(response)) {
        const decoder = new TextDecoder();
        for await (const chunk of response.body.iterator({ destroyOnReturn: false })) {
          deadline.extend();
          parser.feed(decoder.decode(chunk as Buffer, { stream: true }));
          yield* events.splice(0);
        }
      } else {
        // Some agents answer with their one result as JSON, or with events under another media type.
        const body = this.checked(sent.url, response, await response.body.text());
        if (/^\s*\{/.test(body)) events.push({ data: body });
        else parser.feed(body);
      }
      // Some leave out the blank line after their last event.
      parser.feed('\n\n');
      yield* events;
    } catch (error) {
      throw deadline.explain(error);
    } finally {
      deadline.clear();
      if (response) discard(response, STREAM_END_MS);
    }
  }

  /** Follows no redirect that would take the credentials to another origin, or turn a POST into a GET. */
  private async respond(sent: HttpRequest, signal: AbortSignal): Promise<Response> {
    const { method } = sent;
    for (let { url } = sent, hops = 0; ; hops++) {
      // undici looks at the signal only once it has a connection.
      const response = await untilAborted(this.carry({ ...sent, url, signal }), signal);
      const target = redirectTarget(response, url);
      const keepsRequest = method === 'GET' || response.statusCode === 307 || response.statusCode === 308;
      if (target?.origin !== url.origin || !keepsRequest || hops === MAX_REDIRECTS) return response;
      discard(response, STREAM_END_MS);
      url = target;
    }
  }

  private deadline({ url, signal }: HttpRequest) {
    const { agent, timeoutMs } = this;
    signal?.throwIfAborted();
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    const timer = setTimeout(abort, timeoutMs).unref();
    signal?.addEventListener('abort', abort);
    return {
      signal: controller.signal,
      extend: () => timer.refresh(),
      clear(): void {
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
      },
      explain(error: unknown): unknown {
        if (signal?.aborted) return signal.reason;
        if (error instanceof AgentCallError) return error;
        if (!controller.signal.aborted) return networkFailure(agent, url, error);
        const summary = `did not answer within ${timeoutMs} ms at ${displayUrl(url)}. Raise timeoutMs if it is only slow.`;
        return new AgentCallError(agent, summary, { reason: 'timeout' });
      },
    };
  }

  private checked(url: URL, response: Response, body: string): string {
    if (response.statusCode >= 300) throw refusal(this.agent, url, response, body);
    if (mediaTypeOf(response) === 'text/html') throw this.notJson(url, 'an HTML page');
    if (body === '') throw this.notJson(url, 'an empty body');
    return body;
  }

  private notJson(url: URL, what: string): AgentCallError {
    const summary = `answered with ${what} at ${displayUrl(url)}, not with A2A JSON. Check the URL and any proxy before it.`;
    return new AgentCallError(this.agent, summary, { reason: 'invalid-response' });
  }
}

/** Without the query and the user, which may hold secrets. An agent of this app has only a path. */
export function displayUrl(url: URL): string {
  return (url.host && url.origin) + url.pathname;
}

/**
 * What an error's body says. JSON-RPC and HTTP+JSON 1.0 nest it under `error`; 0.3's HTTP+JSON, Nest and most gateways
 * do not. HTTP+JSON 1.0 names the error by a reason, and its `code` is the HTTP status.
 */
export function errorIn(json: unknown): Pick<FailureDetails, 'text' | 'code' | 'data'> {
  if (!isJsonObject(json)) return {};
  const { message, code, data, details } = isJsonObject(json.error) ? json.error : json;
  const reasons = [details].flat().map((detail) => isJsonObject(detail) && detail.reason);
  const named = Object.values(ERROR_CODES).find(({ reason }) => reasons.includes(reason));
  return {
    text: typeof message === 'string' ? message : undefined,
    code: typeof code === 'number' && (code < 0 || json.jsonrpc) ? code : named?.jsonRpc,
    data: data ?? details,
  };
}

function discard({ body }: Response, afterMs: number): void {
  if (body.destroyed) return;
  const timer = setTimeout(() => body.destroy(), afterMs).unref();
  body.on('error', () => undefined);
  body.once('close', () => clearTimeout(timer)).resume();
}

function redirectTarget({ statusCode, headers: { location } }: Response, base: URL): URL | undefined {
  const isRedirect = statusCode >= 300 && statusCode < 400 && typeof location === 'string';
  return isRedirect && URL.canParse(location, base.href) ? new URL(location, base) : undefined;
}

function mediaTypeOf({ headers }: Response): string | undefined {
  return String(headers['content-type']).split(';')[0]?.trim().toLowerCase();
}

function isEventStream(response: Response): boolean {
  return response.statusCode < 300 && mediaTypeOf(response) === EVENT_STREAM;
}

function networkFailure(agent: string, url: URL, cause: unknown): AgentCallError {
  const { code = '', syscall, message } = cause as NodeJS.ErrnoException;
  const where = `at ${displayUrl(url)}: ${message || code}.`;
  return NOT_CONNECTED.has(code) || syscall === 'connect'
    ? new AgentCallError(agent, `cannot be reached ${where} Check that it is running.`, {
        reason: 'unreachable',
        cause,
      })
    : new AgentCallError(agent, `lost the connection ${where}`, { reason: 'disconnected', cause });
}

function refusal(agent: string, url: URL, response: Response, body: string): AgentCallError {
  const { statusCode: status } = response;
  const details: FailureDetails = { reason: 'refused', httpStatus: status, ...errorIn(parsedIfJson(body)) };
  const target = redirectTarget(response, url);
  let rest = details.text ? `: ${excerpt(details.text)}.` : '.';
  if (mediaTypeOf(response) === 'text/html') rest = ', with an HTML page.';
  if (target) rest = `, a redirect to ${displayUrl(target)}. Use that address if you trust it.`;
  if (status === 401 || status === 403) rest += " Check the credentials in the client's headers.";
  return new AgentCallError(agent, `answered HTTP ${status} at ${displayUrl(url)}${rest}`, details);
}

import { type Dispatcher, getGlobalDispatcher } from 'undici';
import { isJsonObject } from '../../wire/json.js';
import { AgentCallError, excerpt, type FailureDetails } from '../errors.js';

const MAX_REDIRECTS = 5;

/** `fetch` gives up by itself after this long with no headers, or with no more of the body. */
const FETCH_LIMIT_MS = 300_000;

/** Lifts that limit, and still goes through any proxy that the app has set for `fetch`. */
const UNLIMITED: Pick<Dispatcher, 'dispatch'> = {
  dispatch: (options, handler) =>
    getGlobalDispatcher().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
};

/** What `fetch` reports when no byte of the request has left. */
const NOT_CONNECTED = new Set([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
  'CERT_HAS_EXPIRED',
  'DEPTH_ZERO_SELF_SIGNED_CERT',
  'SELF_SIGNED_CERT_IN_CHAIN',
  'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  'ERR_TLS_CERT_ALTNAME_INVALID',
]);

/**
 * The `fetch` under the SDK's transports. It gives only successful responses, and turns the rest into
 * errors that name the cause. A response must come whole within `timeoutMs`; an event stream may last,
 * but not fall silent for that long.
 */
export function peerFetch(agent: string, timeoutMs: number): typeof fetch {
  const unlimited = (timeoutMs >= FETCH_LIMIT_MS ? { dispatcher: UNLIMITED } : {}) as RequestInit;
  return async (input, init = {}) => {
    const url = new URL(input instanceof Request ? input.url : input);
    const where = displayUrl(url);
    const silence = new AbortController();
    const timer = setTimeout(() => silence.abort(), timeoutMs).unref();
    const signal = init.signal ? AbortSignal.any([init.signal, silence.signal]) : silence.signal;

    const explain = (error: unknown): unknown => {
      clearTimeout(timer);
      if (init.signal?.aborted) return init.signal.reason;
      if (!silence.signal.aborted) return networkFailure(agent, where, error);
      const summary = `did not answer within ${timeoutMs} ms at ${where}. Raise timeoutMs if it is only slow.`;
      return new AgentCallError(agent, summary, { reason: 'timeout' });
    };

    let response: Response;
    let body: string;
    try {
      response = await fetchWithinOrigin(url, { ...init, ...unlimited, signal });
      if (response.ok && response.body && mediaTypeOf(response) === 'text/event-stream') {
        return new Response(watched(response.body, timer, explain), response);
      }
      body = await response.text();
      clearTimeout(timer);
    } catch (error) {
      throw explain(error);
    }

    if (!response.ok) throw refusal(agent, where, response, body);
    if (mediaTypeOf(response) === 'text/html' || body === '') {
      const what = body === '' ? 'an empty body' : 'an HTML page';
      const summary = `answered with ${what} at ${where}, not with A2A JSON. Check the URL and any proxy before it.`;
      throw new AgentCallError(agent, summary, { reason: 'invalid-response' });
    }
    const wantsStream = new Headers(init.headers).get('accept') === 'text/event-stream';
    return wantsStream ? asEventStream(body) : new Response(body, response);
  };
}

/** Some agents answer a request for a stream with their one result as JSON, or with events under another type. */
function asEventStream(body: string): Response {
  const events = /^\s*\{/.test(body) ? `data: ${body.replace(/[\r\n]/g, ' ')}\n\n` : body;
  return new Response(events, { headers: { 'content-type': 'text/event-stream' } });
}

/** Without the query and the user, which may hold secrets. */
export function displayUrl(url: URL): string {
  return url.origin + url.pathname;
}

/** `fetch` would take an API key along to another origin, and turn a POST into a GET. */
async function fetchWithinOrigin(url: URL, init: RequestInit, hops = 0): Promise<Response> {
  const response = await fetch(url, { ...init, redirect: 'manual' });
  const target = redirectTarget(response, url);
  const keepsRequest = init.body === undefined || response.status === 307 || response.status === 308;
  if (target?.origin !== url.origin || !keepsRequest || hops === MAX_REDIRECTS) return response;
  await response.body?.cancel();
  return fetchWithinOrigin(target, init, hops + 1);
}

function redirectTarget({ status, headers }: Response, base: URL | string): URL | undefined {
  const location = status >= 300 && status < 400 ? headers.get('location') : null;
  return location !== null && URL.canParse(location, String(base)) ? new URL(location, base) : undefined;
}

function mediaTypeOf(response: Response): string | undefined {
  return response.headers.get('content-type')?.split(';')[0]?.trim().toLowerCase();
}

function watched(
  body: ReadableStream<Uint8Array>,
  timer: NodeJS.Timeout,
  explain: (error: unknown) => unknown,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read().catch((error: unknown) => Promise.reject(explain(error)));
      if (done) {
        clearTimeout(timer);
        controller.close();
      } else {
        timer.refresh();
        controller.enqueue(value);
      }
    },
    cancel(reason) {
      clearTimeout(timer);
      return reader.cancel(reason);
    },
  });
}

function networkFailure(agent: string, where: string, error: unknown): AgentCallError {
  const outer = error as { message: string; cause?: Partial<NodeJS.ErrnoException> };
  const { code = '', syscall, message } = outer.cause ?? {};
  const detail = message || code || outer.message;
  return NOT_CONNECTED.has(code) || syscall === 'connect'
    ? new AgentCallError(agent, `cannot be reached at ${where}: ${detail}. Check that it is running.`, {
        reason: 'unreachable',
        cause: error,
      })
    : new AgentCallError(agent, `lost the connection at ${where}: ${detail}.`, {
        reason: 'disconnected',
        cause: error,
      });
}

function refusal(agent: string, where: string, response: Response, body: string): AgentCallError {
  const { status } = response;
  const details: FailureDetails = { reason: 'refused', httpStatus: status, ...errorIn(body) };
  const target = redirectTarget(response, where);
  let rest = details.text ? `: ${excerpt(details.text)}.` : '.';
  if (mediaTypeOf(response) === 'text/html') rest = ', with an HTML page.';
  if (target) rest = `, a redirect to ${displayUrl(target)}. Use that address if you trust it.`;
  if (status === 401 || status === 403) rest += " Check the credentials in the client's headers.";
  return new AgentCallError(agent, `answered HTTP ${status} at ${where}${rest}`, details);
}

/** JSON-RPC and HTTP+JSON both nest their error under `error`; Nest and most gateways do not. */
function errorIn(body: string): Pick<FailureDetails, 'text' | 'code' | 'data'> {
  let json: unknown;
  try {
    json = JSON.parse(body);
  } catch {
    return {};
  }
  if (!isJsonObject(json)) return {};
  const { message, code, data, details } = isJsonObject(json.error) ? json.error : json;
  return {
    text: typeof message === 'string' ? message : undefined,
    code: json.jsonrpc && typeof code === 'number' ? code : undefined,
    data: data ?? details,
  };
}

import type { OutgoingHttpHeader, ServerResponse } from 'node:http';
import { isIPv6 } from 'node:net';
import { Readable } from 'node:stream';
import type { HttpResponse, RequestBody } from '../protocol/bindings/exchange.js';
import { EVENT_STREAM } from '../protocol/bindings/sse.js';
import { FREE_BYTES, memory } from '../../platform/back-pressure/index.js';
import type { Arriving } from './arrival.js';
import type { Match } from './router.js';
import { cutAtShutdown, releaseAtShutdown } from './shutdown.js';
import { whenOver } from './when-over.js';

const CHALLENGE = 'www-authenticate';
const HOST = /^([\w.-]{1,253}|\[[\da-f:.]{2,45}\])(:\d{1,5})?$/i;

/** One request, as either adapter has it once its body is read. */
interface Incoming extends Arriving {
  /** `protocol` and `host` follow the adapter's trust-proxy setting. */
  request: { protocol?: string; host?: string };
  reply: { getHeader(name: string): OutgoingHttpHeader | undefined };
  body: RequestBody;
}

/** The response for the adapter to send, or `undefined` if nothing can be sent any more. */
export async function serve(
  { route, params, query }: Match,
  incoming: Incoming,
): Promise<HttpResponse | undefined> {
  const { request, reply, rawRequest, rawResponse, body } = incoming;
  const response = await route.answer({
    request,
    reply,
    headers: rawRequest.headers,
    origin: originOf(incoming),
    query,
    params,
    body,
    onClose(listener) {
      if (hasLeft(incoming)) listener();
      else whenOver(rawRequest, rawResponse, () => rawResponse.writableFinished || listener());
    },
  });

  // A guard may have answered by itself, with a redirect to a login page for one.
  const tooLate = rawResponse.headersSent || hasLeft(incoming);
  if (response.body instanceof Readable && (tooLate || route.verb === 'HEAD')) {
    response.body.destroy();
    response.body = undefined;
  }
  if (tooLate) return undefined;

  const { headers } = response;
  const vary = headers.vary && reply.getHeader('vary');
  if (vary) headers.vary = [vary, headers.vary].flat().join(', ');
  // What a guard or a throttler said is more exact than our default.
  if (response.status >= 400) {
    for (const name of [CHALLENGE, 'retry-after']) if (reply.getHeader(name)) delete headers[name];
  }
  const { body: sent } = response;
  if (typeof sent === 'string') countUntilSent(sent, incoming);
  // The adapters end a stream when its response closes, which a pipelined one may never do.
  else if (sent instanceof Readable) whenOver(rawRequest, rawResponse, () => sent.destroy());
  releaseAtShutdown(rawRequest, rawResponse);
  if (headers['content-type'] === EVENT_STREAM) cutAtShutdown(rawRequest, rawResponse);
  return response;
}

/** Has a 401 carry the route's challenge. Middleware writes to the raw response, so there is no later place to add it. */
export function addChallenge({ route }: Match, incoming: Omit<Incoming, 'reply' | 'body'>): void {
  const { challenge } = route.endpoint;
  if (!challenge) return;
  const { rawResponse } = incoming;
  const writeHead = rawResponse.writeHead.bind(rawResponse) as (...args: unknown[]) => ServerResponse;
  rawResponse.writeHead = (status: number, ...rest: unknown[]) => {
    if (status !== 401) return writeHead(status, ...rest);
    const passed = (rest.find((argument) => typeof argument === 'object') ?? {}) as Record<string, unknown>;
    const name = Object.keys(passed).find((key) => key.toLowerCase() === CHALLENGE);
    const given = (name ? passed[name] : rawResponse.getHeader(CHALLENGE)) as OutgoingHttpHeader | undefined;
    const value = challenge(originOf(incoming), given?.toString());
    if (!name) rawResponse.setHeader(CHALLENGE, value);
    return writeHead(
      status,
      ...rest.map((argument) => (name && argument === passed ? { ...passed, [name]: value } : argument)),
    );
  };
}

function countUntilSent({ length }: string, { rawRequest, rawResponse }: Incoming): void {
  if (length <= FREE_BYTES) return;
  const permit = memory.reads.charge(length);
  permit.onStall(() => rawResponse.destroy());
  whenOver(rawRequest, rawResponse, () => permit.release());
}

function hasLeft({ rawRequest, rawResponse }: Incoming): boolean {
  return rawResponse.destroyed || rawRequest.socket.destroyed;
}

/** The origin goes into cards and links, so a Host header that is no host gives way to the socket's address. */
function originOf({
  request: { protocol, host },
  rawRequest: { socket, headers },
}: Pick<Incoming, 'request' | 'rawRequest'>): string {
  // The header needs no trusted proxy: it can only upgrade the links that its own sender gets.
  const scheme =
    protocol === 'https' || /^https\b/i.test(String(headers['x-forwarded-proto'])) ? 'https' : 'http';
  if (host && isHost(host)) return `${scheme}://${host}`;
  const address = socket.localAddress ?? 'localhost';
  return `${scheme}://${isIPv6(address) ? `[${address}]` : address}:${socket.localPort ?? 80}`;
}

let lastHost: string | undefined;

function isHost(host: string): boolean {
  if (host !== lastHost && HOST.test(host) && URL.canParse(`http://${host}`)) lastHost = host;
  return host === lastHost;
}

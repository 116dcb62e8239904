import { EventSourceParserStream } from 'eventsource-parser/stream';
import { isJsonObject, type JsonValue } from '../../../../a2a/src/wire/json.js';

/** Where the agent is, and what every request to it carries. */
export interface Connection {
  url: string;
  headers: [name: string, value: string][];
}

export interface RpcRequest {
  jsonrpc: '2.0';
  id: number;
  method: string;
  params: object;
}

/** The agent answered, and said no. */
export class RefusalError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

let lastId = 0;

export function rpcRequest(method: string, params: object): RpcRequest {
  return { jsonrpc: '2.0', id: ++lastId, method, params };
}

export function headersOf({ headers }: Connection): Connection['headers'] {
  return [['Content-Type', 'application/json'], ['A2A-Version', '1.0'], ...headers];
}

/** The results of a request, one or a stream of them. `onFrame` sees each response as it came, errors too. */
export async function* results(
  connection: Connection,
  request: RpcRequest,
  { signal, onFrame }: { signal?: AbortSignal; onFrame?: (frame: JsonValue) => void } = {},
): AsyncGenerator<unknown> {
  const response = await fetch(connection.url, {
    method: 'POST',
    headers: headersOf(connection),
    body: JSON.stringify(request),
    redirect: 'error',
    signal,
  });
  for await (const frame of framesOf(response)) {
    signal?.throwIfAborted();
    onFrame?.(frame);
    if (!isJsonObject(frame) || frame.result === undefined) throw refusal(frame, response.status);
    yield frame.result;
  }
}

const PATIENCE_MS = 30_000;

/** The one result of a request that only reads. */
export async function resultOf<T>(
  connection: Connection,
  request: RpcRequest,
  signal: AbortSignal,
): Promise<T> {
  const patient = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
  return (await results(connection, request, { signal: patient }).next()).value as T;
}

async function* framesOf(response: Response): AsyncGenerator<JsonValue> {
  const type = response.headers.get('content-type') ?? '';
  if (!response.body || !type.startsWith('text/event-stream')) {
    yield type.includes('json') ? await response.json() : await response.text();
    return;
  }
  const reader = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read())
    yield JSON.parse(next.value.data);
}

function refusal(frame: JsonValue, status: number): RefusalError {
  const error = isJsonObject(frame) && isJsonObject(frame.error) ? frame.error : {};
  const message = typeof error.message === 'string' ? error.message : 'The answer is not JSON-RPC.';
  const codes = [status !== 200 && `HTTP ${status}`, typeof error.code === 'number' && `error ${error.code}`];
  const hint = status === 401 ? ' Enter credentials at the top of the page.' : '';
  return new RefusalError(`${message} (${codes.filter(Boolean).join(', ') || 'HTTP 200'})${hint}`, status);
}

export function errorInWords(error: unknown): string {
  if (error instanceof RefusalError) return error.message;
  if (error instanceof Error && error.name === 'TimeoutError') return 'The agent did not answer in time.';
  return `The agent cannot be reached (${error instanceof Error ? error.message : String(error)}).`;
}

import { Readable } from 'node:stream';
import type { ReadableStream } from 'node:stream/web';
import type { HttpResponse } from '../../protocol/bindings/exchange.js';
import { EVENT_STREAM } from '../../protocol/bindings/sse.js';

/**
 * The SDK's response as ours. It resolves only once the body has begun: the SDK opens a stream before any handler
 * has run, and a refusal by the guards still needs its HTTP status. `isAnswered` says that no more than the
 * result is to come, so that a quick call is sent in one piece.
 */
export async function fromWebResponse(response: Response, isAnswered: () => boolean): Promise<HttpResponse> {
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

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';

const CHECK_MS = 500;

/** A server has no event for the start of its closing, so its state is read. */
function isClosing({ socket }: IncomingMessage): boolean {
  return (socket as (Socket & { server?: Server }) | null)?.server?.listening === false;
}

/**
 * A closing server ends the connections that are idle at that moment. One whose response ends later would
 * hold `app.close()` until its keep-alive ran out.
 */
export function releaseAtShutdown(request: IncomingMessage, response: ServerResponse): void {
  // HTTP/2 shares its socket between requests, and its server closes sessions by itself.
  if (request.httpVersionMajor > 1) return;
  response.once('finish', () => {
    if (isClosing(request)) request.socket.destroySoon();
  });
}

const streams = new Map<ServerResponse, { request: IncomingMessage; warned: boolean }>();
let timer: NodeJS.Timeout | undefined;

/** A stream whose reader has stalled never ends by itself, so it is cut soon after the server starts to close. */
export function cutAtShutdown(request: IncomingMessage, response: ServerResponse): void {
  streams.set(response, { request, warned: false });
  timer ??= setInterval(cutStragglers, CHECK_MS).unref();
  response.once('close', () => {
    streams.delete(response);
    if (streams.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  });
}

function cutStragglers(): void {
  for (const [response, stream] of streams) {
    if (stream.warned) response.destroy();
    else stream.warned = isClosing(stream.request);
  }
}

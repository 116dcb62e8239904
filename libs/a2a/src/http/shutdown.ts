import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import type { Writable } from 'node:stream';

const CHECK_MS = 250;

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

/** A stream whose reader has stalled never ends by itself, so it is cut soon after the server starts to close. */
export function cutAtShutdown(request: IncomingMessage, response: ServerResponse): void {
  watch(response, () => isClosing(request));
}

/** Node does not count a connection as idle before its first request. `fetch` leaves one after an aborted stream. */
export function cutUnusedAtShutdown(server: Server): void {
  const onSocket = (socket: Socket): void => watch(socket, () => !server.listening && socket.bytesRead === 0);
  server.on('connection', onSocket).on('secureConnection', onSocket);
}

const watched = new Map<Writable, { holdsShutdown(): boolean; warned: boolean }>();
let timer: NodeJS.Timeout | undefined;

function watch(target: Writable, holdsShutdown: () => boolean): void {
  watched.set(target, { holdsShutdown, warned: false });
  timer ??= setInterval(cutStragglers, CHECK_MS).unref();
  target.once('close', () => {
    watched.delete(target);
    if (watched.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  });
}

/** Each gets one more interval, in which a healthy stream sends its last events. */
function cutStragglers(): void {
  for (const [target, entry] of watched) {
    if (!entry.holdsShutdown()) continue;
    if (entry.warned) target.destroy();
    entry.warned = true;
  }
}

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { whenOver } from './when-over.js';

const CHECK_MS = 250;
const UNREAD_MS = 3000;

/** Such a server may be handed its connections, as is a cluster's worker with sticky sessions. */
const neverListened = new WeakSet<Server>();

/** A server has no event for the start of its closing, so its state is read. */
function isClosing(server: Server | undefined): boolean {
  return server?.listening === false && !neverListened.has(server);
}

function serverOf({ socket }: IncomingMessage): Server | undefined {
  return (socket as (Socket & { server?: Server }) | null)?.server;
}

/**
 * A closing server ends the connections that are idle at that moment. One whose response ends later would
 * hold `app.close()` until its keep-alive ran out.
 */
export function releaseAtShutdown(request: IncomingMessage, response: ServerResponse): void {
  // HTTP/2 shares its socket between requests, and its server closes sessions by itself.
  if (request.httpVersionMajor > 1) return;
  response.once('finish', () => {
    if (isClosing(serverOf(request))) request.socket.destroySoon();
  });
}

/** A stream whose reader has stalled never ends by itself, so it is cut soon after the server starts to close. */
export function cutAtShutdown(request: IncomingMessage, response: ServerResponse): void {
  watch(response, () => isClosing(serverOf(request)));
  whenOver(request, response, () => unwatch(response));
}

/** What Node's HTTP/1 server keeps on a connection. It has no public way to ask what one is doing. */
interface Connection extends Socket {
  /** Gone once the connection has been upgraded, as to a WebSocket. */
  parser?: unknown;
  _httpMessage?: ServerResponse | null;
}

/**
 * A closing server waits for every connection that is not idle, and no longer times any out. So these are cut: one
 * with no whole request on it, and one of ours whose body has not come or whose response is not being read.
 */
export function cutStalledAtShutdown(server: Server, isOurs: (request: IncomingMessage) => boolean): void {
  const onSocket = (socket: Connection): void => {
    let sent = { bytes: -1, at: 0 };
    watch(socket, () => {
      if (!isClosing(server)) return false;
      const response = socket._httpMessage;
      if (!response) return socket.bytesRead === 0 || Boolean(socket.parser);
      if (!isOurs(response.req)) return false;
      if (!response.req.complete) return true;
      if (socket.bytesWritten !== sent.bytes) sent = { bytes: socket.bytesWritten, at: Date.now() };
      return socket.writableLength > 0 && Date.now() - sent.at > UNREAD_MS;
    });
    socket.once('close', () => unwatch(socket));
  };
  if (!server.listening) neverListened.add(server);
  server.once('listening', () => neverListened.delete(server));
  server.on('connection', onSocket).on('secureConnection', onSocket);
}

const watched = new Map<Writable, { holdsShutdown(): boolean; warned: boolean }>();
let timer: NodeJS.Timeout | undefined;

function watch(target: Writable, holdsShutdown: () => boolean): void {
  watched.set(target, { holdsShutdown, warned: false });
  timer ??= setInterval(cutStragglers, CHECK_MS).unref();
}

function unwatch(target: Writable): void {
  watched.delete(target);
  if (watched.size > 0) return;
  clearInterval(timer);
  timer = undefined;
}

/** Each gets one more interval, in which a healthy stream sends its last events. */
function cutStragglers(): void {
  for (const [target, entry] of watched) {
    if (!entry.holdsShutdown()) continue;
    if (entry.warned) target.destroy();
    entry.warned = true;
  }
}

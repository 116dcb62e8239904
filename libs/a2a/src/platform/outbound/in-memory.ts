import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import { IncomingMessage, ServerResponse, type IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { Duplex, Readable } from 'node:stream';
import type { TLSSocket } from 'node:tls';

/** A request to a server of this process. */
export interface MemoryRequest {
  method: string;
  /** The path and the query. */
  url: string;
  /** By lower-case name, with none about the body's length. */
  headers: IncomingHttpHeaders;
  /** An iterable is read only as fast as the server reads the body. */
  body?: string | Buffer | AsyncIterable<Uint8Array>;
  /** The socket whose address and TLS identity the server is to see. */
  peer?: Partial<TLSSocket>;
  /** What `tagOf` gives for this request. It is no part of the message, so nothing outside the process can set it. */
  tag?: object;
}

export interface MemoryResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** The server writes as fast as this is read. To destroy it is to hang up. */
  body: Readable;
}

const END_OF_HEAD = '\r\n\r\n';
const NO_PEER: Partial<TLSSocket> = {};

/**
 * Hands a Node HTTP server a request with no network between, whether or not it listens. Its listener gets Node's
 * own request and response. Resolves once the response has begun, and rejects if the server hangs up first.
 */
export function sendInMemory(server: EventEmitter, sent: MemoryRequest): Promise<MemoryResponse> {
  return new Promise((resolve, reject) => {
    const socket = new MemorySocket(sent.peer ?? NO_PEER, sent.tag, resolve, reject);
    const request = incoming(socket, sent);
    const response = new ServerResponse(request);
    response.writeHead = writePlainHead;
    response.sendDate = false;
    response.assignSocket(socket as unknown as Socket);
    response.on('finish', () => socket.finish());
    socket.on('drain', () => passOnDrain(response, socket));
    // What the app's middleware puts into an AsyncLocalStorage must not stay behind for the sender.
    new AsyncResource('in-memory-request').runInAsyncScope(() => server.emit('request', request, response));
  });
}

/** The tag of a request that `sendInMemory` made, given Node's request or an adapter's. */
export function tagOf(request: unknown): object | undefined {
  const socket = (request as { socket?: unknown } | null | undefined)?.socket;
  return socket instanceof MemorySocket ? socket.tag : undefined;
}

function incoming(socket: MemorySocket, { method, url, headers, body }: MemoryRequest): IncomingMessage {
  const request = new IncomingMessage(socket as unknown as Socket);
  request.method = method;
  request.url = url;
  request.httpVersion = '1.1';
  request.httpVersionMajor = request.httpVersionMinor = 1;
  request.headers = { ...headers };
  const end = (): void => void ((request.complete = true), request.push(null));
  if (typeof body === 'object' && !Buffer.isBuffer(body)) {
    request.headers['transfer-encoding'] = 'chunked';
    const chunks = body[Symbol.asyncIterator]();
    request._read = (size) => {
      // A message reads ahead only once its own `_read` has been called.
      IncomingMessage.prototype._read.call(request, size);
      chunks.next().then(
        ({ done, value }) => (done ? end() : request.push(value)),
        (error: Error) => request.destroy(error),
      );
    };
    socket.once('close', () => void chunks.return?.().catch(() => undefined));
  } else {
    const bytes = typeof body === 'string' ? Buffer.from(body) : body;
    if (bytes) request.headers['content-length'] = String(bytes.length);
    if (bytes) request.push(bytes);
    end();
  }
  for (const name in request.headers)
    for (const value of [request.headers[name] ?? []].flat()) request.rawHeaders.push(name, value);
  return request;
}

/** Node's server does this for its own sockets. It also clears the flag behind `writableNeedDrain`, which is private. */
function passOnDrain(response: ServerResponse, socket: MemorySocket): void {
  const get = (): boolean => socket.writableNeedDrain;
  Object.defineProperty(response, 'writableNeedDrain', { get, configurable: true }).emit('drain');
}

/** The body needs no framing, since its end is the response's. */
function writePlainHead(this: ServerResponse, ...args: unknown[]): ServerResponse {
  (Reflect.getPrototypeOf(this) as ServerResponse).writeHead.apply(this, args as [number]);
  this.chunkedEncoding = false;
  return this;
}

/** The server's end of a connection that carries one request. */
class MemorySocket extends Duplex {
  readonly remoteAddress: string | undefined;
  readonly remotePort: number | undefined;
  readonly remoteFamily: string | undefined;
  readonly localAddress: string | undefined;
  readonly localPort: number | undefined;
  readonly encrypted: boolean | undefined;
  readonly authorized: boolean | undefined;
  readonly authorizationError: Error | undefined;
  readonly #peer: Partial<TLSSocket>;
  readonly #tag: object | undefined;
  #body: Readable | undefined;
  #resume: (() => void) | undefined;
  #isFinished = false;

  constructor(
    peer: Partial<TLSSocket>,
    tag: object | undefined,
    private readonly onHead: (response: MemoryResponse) => void,
    private readonly onHangUp: (error: Error) => void,
  ) {
    super();
    this.#peer = peer;
    this.#tag = tag;
    this.remoteAddress = peer.remoteAddress;
    this.remotePort = peer.remotePort;
    this.remoteFamily = peer.remoteFamily;
    this.localAddress = peer.localAddress;
    this.localPort = peer.localPort;
    this.encrypted = peer.encrypted;
    this.authorized = peer.authorized;
    this.authorizationError = peer.authorizationError;
  }

  get tag(): object | undefined {
    return this.#tag;
  }

  getPeerCertificate(detailed?: boolean): object {
    return this.#peer.getPeerCertificate?.(detailed) ?? {};
  }

  getPeerX509Certificate(): object | undefined {
    return this.#peer.getPeerX509Certificate?.();
  }

  address(): object {
    return { address: this.localAddress, family: this.remoteFamily, port: this.localPort };
  }

  setTimeout(): this {
    return this;
  }

  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }

  destroySoon(): void {
    this.destroy();
  }

  finish(): void {
    this.#isFinished = true;
    this.#body?.push(null);
    // Within a write's callback, Node would make an error with a stack trace, which nobody gets.
    process.nextTick(() => this.destroy());
  }

  override _read(): void {}

  override _write(chunk: Buffer, _encoding: string, written: () => void): void {
    const rest = this.#body ? chunk : this.readHead(chunk);
    if (rest.length === 0 || this.#body?.push(rest) !== false) written();
    else this.#resume = written;
  }

  override _destroy(cause: Error | null, destroyed: () => void): void {
    if (!this.#isFinished) {
      const error = cause ?? new Error('The server hung up before its response was whole.');
      if (this.#body) this.#body.on('error', () => undefined).destroy(error);
      else this.onHangUp(error);
    }
    destroyed();
  }

  /** Node writes a head in one piece. Gives the start of the body, if that came with it. */
  private readHead(chunk: Buffer): Buffer {
    const end = chunk.indexOf(END_OF_HEAD);
    const [first = '', ...lines] = chunk.toString('latin1', 0, end).split('\r\n');
    const status = Number(first.slice(9, 12));
    const rest = chunk.subarray(end + END_OF_HEAD.length);
    if (status < 200) return rest;
    const headers = Object.create(null) as Record<string, string | string[]>;
    for (const line of lines) {
      const colon = line.indexOf(':');
      const [name, value] = [line.slice(0, colon).toLowerCase(), line.slice(colon + 2)];
      const before = headers[name] as string | undefined;
      if (name === 'set-cookie') headers[name] = [before ?? [], value].flat();
      else headers[name] = before === undefined ? value : `${before}, ${value}`;
    }
    this.#body = new Readable({
      read: () => {
        const resume = this.#resume;
        this.#resume = undefined;
        resume?.();
      },
      destroy: (error, destroyed) => (this.destroy(), destroyed(error)),
    });
    this.onHead({ status, headers, body: this.#body });
    return rest;
  }
}

import { EventEmitter } from 'node:events';
import { ForbiddenException, HttpException } from '@nestjs/common';
import { isJsonObject } from '../../wire/json.js';

type HeaderMethod = 'header' | 'append' | 'removeHeader' | 'cookie' | 'setCookie' | 'clearCookie';

interface RealReply extends Partial<Record<HeaderMethod, (...args: unknown[]) => unknown>> {
  headersSent?: boolean;
  sent?: boolean;
  locals?: object;
}

/**
 * What interceptors and filters get as the response, with as much of Express's and Fastify's as they use.
 * The real one belongs to the protocol, and may be long gone. Headers reach it while they still can.
 */
export class StandInReply {
  headersSent = false;
  readonly locals: object;
  body: object | string | null | undefined;
  private readonly written: Record<string, unknown> = {};

  constructor(
    protected readonly real?: RealReply,
    public statusCode = 200,
  ) {
    this.locals = real?.locals ?? {};
  }

  get sent(): boolean {
    return this.headersSent;
  }

  get raw(): this {
    return this;
  }

  /** What was sent, as the exception that it stands for. */
  toException(cause: unknown): HttpException | undefined {
    if (!this.headersSent) return undefined;
    return new HttpException(this.body ?? '', this.statusCode, { cause });
  }

  status(statusCode: number): this {
    this.statusCode = statusCode;
    return this;
  }

  code(statusCode: number): this {
    return this.status(statusCode);
  }

  writeHead(statusCode: number): this {
    return this.status(statusCode);
  }

  send(body?: object | string | null): this {
    this.body = body;
    this.headersSent = true;
    return this;
  }

  json(body?: object | string | null): this {
    return this.send(body);
  }

  end(body?: object | string | null): this {
    return this.send(body);
  }

  sendStatus(statusCode: number): this {
    return this.status(statusCode).send();
  }

  redirect(): this {
    return this.sendStatus(302);
  }

  header(name: string | Record<string, unknown>, value?: unknown): this {
    for (const [key, text] of typeof name === 'string' ? [[name, value] as const] : Object.entries(name)) {
      this.written[key.toLowerCase()] = text;
      if (!isAboutBody(key)) this.pass('header', [key, text]);
    }
    return this;
  }

  set(name: string | Record<string, unknown>, value?: unknown): this {
    return this.header(name, value);
  }

  setHeader(name: string, value: unknown): this {
    return this.header(name, value);
  }

  headers(values: Record<string, unknown>): this {
    return this.header(values);
  }

  append(name: string, value: unknown): this {
    return isAboutBody(name) ? this : this.pass('append', [name, value]);
  }

  removeHeader(name: string): this {
    delete this.written[name.toLowerCase()];
    return isAboutBody(name) ? this : this.pass('removeHeader', [name]);
  }

  cookie(...args: unknown[]): this {
    return this.pass('cookie', args);
  }

  setCookie(...args: unknown[]): this {
    return this.pass('setCookie', args);
  }

  clearCookie(...args: unknown[]): this {
    return this.pass('clearCookie', args);
  }

  hasHeader(name: string): boolean {
    return this.getHeader(name) !== undefined;
  }

  get(name: string): unknown {
    return this.getHeader(name);
  }

  getHeader(name: string): unknown {
    return this.written[name.toLowerCase()];
  }

  getHeaders(): Record<string, unknown> {
    return this.written;
  }

  type(): this {
    return this;
  }

  contentType(): this {
    return this;
  }

  on(_event: string, _listener: () => void): this {
    return this;
  }

  once(_event: string, _listener: () => void): this {
    return this;
  }

  private pass(method: HeaderMethod, args: unknown[]): this {
    const { real } = this;
    if (real && !real.headersSent && !real.sent) real[method]?.(...args);
    return this;
  }
}

/** What a route's middleware gets as the response. To end it is to refuse the call. */
export class MiddlewareReply extends StandInReply {
  constructor(
    real: RealReply,
    private readonly onEnd: (refusal: HttpException) => void,
  ) {
    super(real);
  }

  get writableEnded(): boolean {
    return this.headersSent;
  }

  override writeHead(statusCode: number, headers?: unknown): this {
    if (isJsonObject(headers)) this.header(headers);
    return this.status(statusCode);
  }

  write(chunk: object | string): boolean {
    this.body = chunk;
    return true;
  }

  override send(body = this.body): this {
    super.send(body);
    // A redirect to a login page, or an answer from a cache, has no place in the protocol either.
    this.onEnd(
      this.statusCode < 400 ? new ForbiddenException() : new HttpException(readBody(body), this.statusCode),
    );
    return this;
  }

  /** A logger waits for the end of the real response. */
  override on(event: string, listener: () => void): this {
    const { raw = this.real } = this.real as { raw?: object };
    if (raw instanceof EventEmitter) raw.on(event, listener);
    return this;
  }

  override once(event: string, listener: () => void): this {
    return this.on(event, listener);
  }
}

/** Middleware on Fastify has only Node's response, and so writes its JSON as text. */
function readBody(body: object | string | null | undefined): object | string {
  if (typeof body !== 'string' && !Buffer.isBuffer(body)) return body ?? '';
  try {
    return Object(JSON.parse(body.toString())) as object;
  } catch {
    return body.toString();
  }
}

function isAboutBody(header: string): boolean {
  return /^content-/i.test(header);
}

/** The request of a run that has no live one. */
export function standInRequest(path: string, restored: object | undefined): object {
  return { method: 'POST', url: path, headers: {}, query: {}, params: {}, ...restored };
}

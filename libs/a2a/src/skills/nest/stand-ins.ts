import { EventEmitter } from 'node:events';
import { HttpException } from '@nestjs/common';
import contentDisposition from 'content-disposition';

type HeaderMethod = 'header' | 'append' | 'removeHeader' | 'cookie' | 'setCookie' | 'clearCookie';

interface RealReply extends Partial<Record<HeaderMethod, (...args: unknown[]) => unknown>> {
  headersSent?: boolean;
  sent?: boolean;
  locals?: object;
}

/**
 * The response where there is no route's: for a skill that is no route, and in a run with no request. It has as
 * much of Express's and Fastify's as interceptors use. Headers reach the protocol's response while they still can.
 */
export class StandInReply extends EventEmitter {
  headersSent = false;
  statusCode = 200;
  readonly locals: object;
  body: object | string | null | undefined;
  private readonly written: Record<string, unknown> = {};

  constructor(private readonly real?: RealReply) {
    super();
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

  /** Express also takes a file's extension, which says nothing here. */
  type(mediaType: string): this {
    return mediaType.includes('/') ? this.header('content-type', mediaType) : this;
  }

  contentType(mediaType: string): this {
    return this.type(mediaType);
  }

  attachment(filename?: string): this {
    return this.header('content-disposition', contentDisposition(filename));
  }

  location(url: string): this {
    return this.header('location', url);
  }

  links(): this {
    return this;
  }

  vary(): this {
    return this;
  }

  private pass(method: HeaderMethod, args: unknown[]): this {
    const { real } = this;
    if (real && !real.headersSent && !real.sent) real[method]?.(...args);
    return this;
  }
}

function isAboutBody(header: string): boolean {
  return /^content-/i.test(header);
}

import { EventEmitter } from 'node:events';
import * as common from '@nestjs/common';
import { HttpException } from '@nestjs/common';
import contentDisposition from 'content-disposition';

type HeaderMethod =
  'header' | 'append' | 'removeHeader' | 'cookie' | 'setCookie' | 'clearCookie' | 'links' | 'vary';

/** The other names that Express, Fastify and Node have for these methods. */
const ALIASES = {
  status: ['code', 'writeHead'],
  send: ['json', 'end'],
  header: ['set', 'setHeader', 'headers'],
  getHeader: ['get'],
  type: ['contentType'],
};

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

  static {
    const methods = this.prototype as unknown as Record<string, unknown>;
    for (const [name, aliases] of Object.entries(ALIASES))
      for (const alias of aliases) methods[alias] = methods[name];
    for (const name of ['cookie', 'setCookie', 'clearCookie', 'links', 'vary'] as const)
      methods[name] = function (this: StandInReply, ...args: unknown[]) {
        return this.pass(name, args);
      };
  }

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

  send(body?: object | string | null): this {
    this.body = body;
    this.headersSent = true;
    return this;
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

  append(name: string, value: unknown): this {
    return isAboutBody(name) ? this : this.pass('append', [name, value]);
  }

  removeHeader(name: string): this {
    delete this.written[name.toLowerCase()];
    return isAboutBody(name) ? this : this.pass('removeHeader', [name]);
  }

  hasHeader(name: string): boolean {
    return this.getHeader(name) !== undefined;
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

  attachment(filename?: string): this {
    return this.header('content-disposition', contentDisposition(filename));
  }

  location(url: string): this {
    return this.header('location', url);
  }

  private pass(method: HeaderMethod, args: unknown[]): this {
    const { real } = this;
    if (real && !real.headersSent && !real.sent) real[method]?.(...args);
    return this;
  }
}

/** Nest 11 has no `@SseSignal()`. */
const SSE_CONTROLLER = Reflect.get(common, 'SSE_ABORT_CONTROLLER') as symbol | undefined;

/** Has `@SseSignal()` give this signal, where Nest's router would give one of its own. */
export function giveSseSignal(request: object, signal: AbortSignal): void {
  if (SSE_CONTROLLER) Reflect.set(request, SSE_CONTROLLER, { signal });
}

function isAboutBody(header: string): boolean {
  return /^content-/i.test(header);
}

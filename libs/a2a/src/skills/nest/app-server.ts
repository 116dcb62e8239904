import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { CanActivate, ExecutionContext } from '@nestjs/common';
import type { AbstractHttpAdapter, ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import {
  sendInMemory,
  tagOf,
  type MemoryRequest,
  type MemoryResponse,
} from '../../platform/outbound/in-memory.js';
import { normalized, stemOf } from './bound-middleware.js';
import { hiddenField } from './metadata.js';

// The library sends requests through the app's own server, so that the app's middleware, hooks, router and body
// parser judge them as they judge any other. Such a request stops where Nest's guards would begin: at the first
// global guard, which is the library's and lets every other request pass. From there the sender has the adapter's
// real request and response, and runs guards, interceptors and pipes on them as for any skill. That is what lets
// it store a task between the guards and the handler. No handler ever runs for such a request by itself.

/** A request of the library's that has come through the app's middleware. */
export interface Arrival {
  request: object;
  reply: object;
  /** The async context that the middleware has left. */
  scope: AsyncResource;
  /** Where one of Nest's routes took it. `fail` hands an error to that route's exception filters. */
  route?: { context: ExecutionContext; fail(error: unknown): void };
}

/** One in-memory request to the app. */
export class Visit {
  readonly response: Promise<MemoryResponse>;
  /** `undefined` where the app answered before the request got through. */
  readonly arrived: Promise<Arrival | undefined>;
  /** Resolves if the app answers by itself, and not because it was told to. */
  readonly unasked: Promise<undefined>;
  private arrival: Arrival | undefined;
  private onArrival!: (arrival: Arrival | undefined) => void;
  private isAnswering = false;

  constructor(
    readonly adapter: AbstractHttpAdapter,
    request: MemoryRequest,
  ) {
    this.arrived = new Promise((resolve) => (this.onArrival = resolve));
    request.tag = this;
    this.response = sendInMemory(adapter.getHttpServer() as EventEmitter, request);
    this.unasked = new Promise((resolve) => {
      const answered = (): void => {
        this.onArrival(undefined);
        if (!this.isAnswering) resolve(undefined);
      };
      this.response.then(answered, answered);
    });
  }

  /** The visit that this request is, if it is one. */
  static of(request: unknown): Visit | undefined {
    const tag = tagOf(request);
    return tag instanceof Visit ? tag : undefined;
  }

  /** For the agent's own handlers, which serve no visit: it is either at a door, or has lost its way. */
  static endsAt(request: object, reply: object): boolean {
    const visit = Visit.of(request);
    visit?.arrive(request, reply);
    return visit !== undefined;
  }

  get isAnswered(): boolean {
    return (
      this.isAnswering ||
      (this.arrival !== undefined && rawOf<ServerResponse>(this.arrival.reply).headersSent)
    );
  }

  arrive(request: object, reply: object, route?: Arrival['route']): void {
    this.onArrival((this.arrival ??= { request, reply, scope: new AsyncResource('a2a-visit'), route }));
  }

  /** The response that `send` leads to, unless the app has begun one of its own. */
  async answer(send: (reply: object) => unknown): Promise<MemoryResponse> {
    const { arrival, isAnswered } = this;
    this.isAnswering = true;
    if (!arrival || isAnswered) return this.response;
    try {
      const sent: unknown = arrival.scope.runInAsyncScope(send, undefined, arrival.reply);
      if (sent instanceof Promise) await sent;
    } catch (error) {
      // Express throws for a value that JSON cannot hold, and the filters have yet to answer.
      this.isAnswering = false;
      throw error;
    }
    return this.response;
  }

  /** What the route's exception filters make of this error. */
  fail(error: unknown): Promise<MemoryResponse> {
    return this.answer((reply) => {
      // The type that the route has set is not that of an error.
      (reply as ServerResponse).removeHeader('content-type');
      this.arrival?.route?.fail(error);
    });
  }

  /** Cuts off a response that the app has begun and will not end. */
  cutOff(): void {
    const response = this.arrival && rawOf<ServerResponse>(this.arrival.reply);
    if (response?.headersSent && !response.writableEnded) response.destroy();
  }

  /** Ends the request with no body, unless it has an answer. */
  leave(status?: number): void {
    if (this.isAnswered) return;
    this.answer((reply) => this.adapter.reply(reply, undefined, status)).then(
      ({ body }) => body.resume(),
      () => undefined,
    );
  }
}

/** The first of the app's global guards. For a visit it never says yes, since the sender goes on in Nest's place. */
export const RECEPTION: CanActivate = {
  canActivate(context) {
    const visit = Visit.of(context.getArgByIndex(0));
    if (!visit) return true;
    const [request, reply] = context.getArgs<[object, object]>();
    return new Promise<boolean>((_, fail) => visit.arrive(request, reply, { context, fail }));
  },
};

/** An entry of Express's router. */
interface Layer {
  name: string;
  route?: object;
  match(url: string): boolean;
}

/** The app's HTTP server, as the library calls it. */
export class AppServer {
  private isReady = false;
  private readonly strangers = new Map<string, Promise<Arrival | undefined>>();

  /** It is made before the app registers any guard. */
  constructor(
    config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
  ) {
    config.addGlobalGuard(RECEPTION);
  }

  get exists(): boolean {
    return Boolean(this.adapterHost.httpAdapter);
  }

  /** Whether `app.use` has put middleware at the first URL's start that the second URL misses. */
  hasMiddleware(at: string, notAt: string): boolean {
    const app = this.adapterHost.httpAdapter?.getInstance<{ router?: { stack: Layer[] } }>() ?? {};
    // Swagger's page is often at the prefix itself.
    const layers = app.router?.stack.filter(({ route, name }) => !route && name !== 'serveStatic');
    const paths = (hiddenField<[unknown][]>(app, 'fastify-middie-middlewares') ?? []).flat(2);
    const stems = paths.flatMap((path) => (typeof path === 'string' ? `${stemOf(normalized(path))}/` : []));
    const matchers = layers ?? stems.map((stem) => ({ match: (url: string) => `${url}/`.startsWith(stem) }));
    return matchers.some((one) => one.match(at) && !one.match(notAt));
  }

  async visit(request: MemoryRequest): Promise<Visit> {
    return new Visit(await this.ready(), request);
  }

  /** What middleware makes of a request that has no credentials, unless it turns that away. It is asked once. */
  strangerAt(url: string, method = 'POST'): Promise<Arrival | undefined> {
    const ask = async (): Promise<Arrival | undefined> => {
      const peer = { remoteAddress: '0.0.0.0' };
      const visit = await this.visit({ method, url, headers: { host: 'localhost' }, peer });
      const arrival = await visit.arrived;
      visit.leave(204);
      return arrival;
    };
    const key = `${method} ${url}`;
    const arrival = this.strangers.get(key) ?? ask();
    this.strangers.set(key, arrival);
    return arrival;
  }

  /** Sends a request that is no visit: the app serves it to the end, as it does one from outside. */
  async send(request: MemoryRequest): Promise<MemoryResponse> {
    return sendInMemory((await this.ready()).getHttpServer() as EventEmitter, request);
  }

  private async ready(): Promise<AbstractHttpAdapter> {
    const adapter = this.adapterHost.httpAdapter;
    // Fastify sets its routes up when it begins to listen, which an app that serves only gRPC never does.
    if (!this.isReady) await adapter.getInstance<{ ready?(): PromiseLike<unknown> }>().ready?.();
    this.isReady = true;
    return adapter;
  }
}

/** Node's own request or response, which Fastify keeps within its own. */
export function rawOf<T = Record<string, unknown>>(wrapped: object): T {
  return ((wrapped as { raw?: object }).raw ?? wrapped) as T;
}

type Request = Record<PropertyKey, unknown>;

/** Has a request that has no request-scoped providers yet use those of another. */
export function shareProviders(from: object, to: object): void {
  const value = (from as Request)[REQUEST_CONTEXT_ID];
  if (value && !(to as Request)[REQUEST_CONTEXT_ID]) Object.defineProperty(to, REQUEST_CONTEXT_ID, { value });
}

import { AsyncResource } from 'node:async_hooks';
import { METHODS } from 'node:http';
import { RequestMethod, type MiddlewareConsumer, type NestModule } from '@nestjs/common';
import type { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import type { Module } from '@nestjs/core/injector/module.js';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import { match, type MatchFunction, type MatchResult, type ParamData } from 'path-to-regexp';
import { hasRouteSkill } from './metadata.js';
import { MiddlewareReply } from './stand-ins.js';

// Nest keeps no list of which middleware belongs to which route: it works that out at start-up, from prefixes,
// versions and exclusions, and hands the result to the adapter. So this listens in on that hand-over, and later
// takes a route's request through the same functions.
//
// Middleware for every path has run already, for the agent's own request, unless an exclusion kept it from that.
// Only Nest knows the exclusions, so each middleware gets a marker before it that shares them. On the agent's
// request the marker notes that it ran, and on the route's it has what follows it skipped if so. Middleware that
// is bound to some paths only may judge the URL, so it runs for the route's request even if it has seen the agent's.

const RAN = Symbol('nest-a2a:middleware-ran');
const PASS = Symbol('nest-a2a:middleware-pass');
const MOUNTS = new Set(['use', 'all', ...METHODS.map((method) => method.toLowerCase())]);

type Next = (error?: unknown) => void;

/** Node's request, as middleware gets it on either adapter. */
interface RawRequest {
  method?: string;
  url?: string;
  originalUrl?: string;
  baseUrl?: string;
  params?: object;
  [RAN]?: Set<unknown>;
  [PASS]?: { hasRun(marker: unknown): boolean; binding: number; skipped: number };
}

/** One path on which the adapter has mounted one middleware. */
interface Layer {
  /** Counts the pairs of a middleware and a route, in Nest's order. */
  binding: number;
  /** `undefined` for every method. */
  method: string | undefined;
  isPrefix: boolean;
  match: MatchFunction<ParamData>;
  handle(request: RawRequest, response: object, next: Next): unknown;
}

interface Matched {
  layer: Layer;
  found: MatchResult<ParamData>;
}

interface Adapter {
  instance: object;
  createMiddlewareFactory(method: RequestMethod): Promise<(path: string, callback: unknown) => unknown>;
}

/** The middleware that modules bind to routes. */
export class BoundMiddleware {
  private readonly layers: Layer[] = [];
  private readonly unheard = new Set<Module>();
  private isNeeded: boolean | undefined;
  private hasMissedSome = false;

  constructor(
    private readonly modules: ModulesContainer,
    private readonly config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
  ) {
    for (const module of modules.values())
      if ('configure' in module.metatype.prototype) this.listenTo(module);
  }

  /** False where a module has middleware that never came by, as in an app with no HTTP server. */
  get isKnown(): boolean {
    return this.unheard.size === 0 && !this.hasMissedSome;
  }

  /** Whether any may run for this request. */
  covers(method: string, path: string): boolean {
    return this.matching(method, path).length > 0;
  }

  /**
   * Runs what is bound to the route's `request`, and has not run for the `real` one. It gives the async context
   * that the middleware leaves to the rest of the request, and rejects with its refusal.
   */
  run(
    request: RawRequest,
    real: RawRequest,
    reply: object,
    path: string,
  ): Promise<AsyncResource> | undefined {
    const { method, url = '', params } = request;
    const matches = this.matching(method, path);
    if (matches.length === 0) return undefined;
    // The route has request-scoped providers of its own, which the first run has not set up.
    const ran = REQUEST_CONTEXT_ID in real ? undefined : real[RAN];
    const hasRun = (marker: unknown): boolean => Boolean(ran?.has(marker)) && this.isForAll(pass.binding);
    const pass = (request[PASS] = { hasRun, binding: -1, skipped: -1 });

    return new Promise((resolve, reject) => {
      const response = new MiddlewareReply(reply, reject);
      const next = (position: number, error?: unknown): void => {
        request.url = url;
        request.baseUrl = '';
        request.params = params;
        const matched = matches[position];
        if (error) return reject(error);
        if (!matched) return resolve(new AsyncResource('a2a-route'));
        const { layer } = matched;
        if (layer.binding === pass.skipped) return next(position + 1);
        pass.binding = layer.binding;
        mount(request, matched);
        const handle = async (): Promise<unknown> =>
          layer.handle(request, response, (thrown) => next(position + 1, thrown));
        handle().catch(reject);
      };
      next(0);
    });
  }

  /** Whether the binding takes any path below the global prefix, with a wildcard and not with named parameters. */
  private isForAll(binding: number): boolean {
    const anyPath = `/${this.config.getGlobalPrefix()}/-/-`.replaceAll(/\/+/g, '/');
    return this.layers.some((layer) => {
      const found = layer.binding === binding && layer.match(anyPath);
      return found && Object.values(found.params).every(Array.isArray);
    });
  }

  private matching(method: string | undefined, path: string): Matched[] {
    const matches: Matched[] = [];
    for (const layer of this.layers) {
      const found = (layer.method ?? method) === method && layer.match(path);
      if (found) matches.push({ layer, found });
    }
    return matches;
  }

  /** Nest asks for a module's instance just before it calls `configure`, and offers no earlier hook. */
  private listenTo(module: Module): void {
    this.unheard.add(module);
    const get = (): NestModule => {
      const instance = Reflect.get(
        Reflect.getPrototypeOf(module) as object,
        'instance',
        module,
      ) as NestModule;
      if (instance && !Object.hasOwn(instance, 'configure')) {
        const configure = instance.configure.bind(instance);
        instance.configure = (consumer): unknown => {
          this.unheard.delete(module);
          if ((this.isNeeded ??= this.listenToAdapter())) addMarkers(consumer);
          return configure(consumer);
        };
      }
      return instance;
    };
    Object.defineProperty(module, 'instance', { get, configurable: true });
  }

  /** An app with no skill on a route is left as it is. */
  private listenToAdapter(): boolean {
    const controllers = [...this.modules.values()].flatMap((module) => [...module.controllers.values()]);
    if (!controllers.some(({ metatype }) => hasRouteSkill(metatype?.prototype as object))) return false;
    const adapter = this.adapterHost.httpAdapter as unknown as Adapter;
    const create = adapter.createMiddlewareFactory.bind(adapter);
    let bindings = 0;
    adapter.createMiddlewareFactory = async (requestMethod) => {
      const bind = await create(requestMethod);
      const binding = bindings++;
      const method = requestMethod === RequestMethod.ALL ? undefined : RequestMethod[requestMethod];
      return (path, callback) => {
        const { instance } = adapter;
        const before = this.layers.length;
        adapter.instance = watchMounts(instance, (mounted) =>
          this.layers.push({ ...mounted, binding, method }),
        );
        try {
          bind(path, callback);
        } finally {
          adapter.instance = instance;
        }
        if (this.layers.length === before) this.hasMissedSome = true;
      };
    };
    return true;
  }
}

function addMarkers(consumer: MiddlewareConsumer): void {
  const apply = consumer.apply.bind(consumer);
  consumer.apply = (...middleware) =>
    apply(...middleware.flat().flatMap((one) => (one ? [newMarker(), one] : [])));
}

function newMarker(): (request: RawRequest, response: object, next: Next) => void {
  const marker = (request: RawRequest, _response: object, next: Next): void => {
    const pass = request[PASS];
    if (!pass) (request[RAN] ??= new Set()).add(marker);
    else if (pass.hasRun(marker)) pass.skipped = pass.binding + 1;
    next();
  };
  return marker;
}

/** The Express or Fastify app, which also reports what is mounted on it. */
function watchMounts(app: object, report: (layer: Omit<Layer, 'binding' | 'method'>) => void): object {
  const watched: Record<string, unknown> = {};
  return new Proxy(app, {
    get(_, name): unknown {
      const member: unknown = Reflect.get(app, name);
      if (typeof name !== 'string' || !MOUNTS.has(name) || typeof member !== 'function') return member;
      return (watched[name] ??= (path: string, handle: Layer['handle']): void => {
        member.call(app, path, handle);
        const isPrefix = name === 'use';
        report({
          isPrefix,
          handle,
          match: match(path.replace(/\/$/, '') || (isPrefix ? '' : '/'), { end: !isPrefix }),
        });
      });
    },
  });
}

/** Middleware finds its own path's parameters and, below a prefix, only the rest of the URL. */
function mount(request: RawRequest, { layer, found }: Matched): void {
  if (request.params) request.params = found.params;
  if (!layer.isPrefix) return;
  request.baseUrl = found.path.replace(/\/$/, '');
  request.url = request.url?.slice(request.baseUrl.length).replace(/^(?!\/)/, '/');
}

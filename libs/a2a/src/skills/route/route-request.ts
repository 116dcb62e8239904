import { ForbiddenException } from '@nestjs/common';
import { match } from 'path-to-regexp';
import { configure } from 'safe-stable-stringify';
import type { Problem } from '../../wire/problem.js';
import type { HttpRoute } from '../nest/index.js';

/** The HTTP request that an input stands for. */
export interface RouteRequest {
  method: string;
  /** The route's path as it was declared. */
  template: string;
  path: string;
  url: string;
  params: object;
  query: object;
  body: unknown;
  /** Why the URL is not whole, with whatever else is wrong with the input. */
  problems?: Problem[];
}

interface CallerRequest {
  raw?: object;
  routeOptions?: object;
  hostname?: string;
}

/** What is the route's in such a request. */
const OWN = new Set([
  'method',
  'url',
  'originalUrl',
  'baseUrl',
  'path',
  'params',
  'query',
  'body',
  'route',
  'routeOptions',
  'raw',
  'hosts',
  '_parsedUrl',
]);

const OPTIONS = Symbol('nest-a2a:route-options');

/** One getter for all requests: one each would give every request a shape of its own, which slows all who read it. */
const ROUTE_OPTIONS: PropertyDescriptor = {
  get(this: { [OPTIONS](): object }): object {
    return this[OPTIONS]();
  },
  configurable: true,
};

/**
 * The caller's request, with the route's method, URL and input. It is a copy, since one request can be shown
 * to guards with several inputs, and what a guard leaves on it for one must not be there for the next.
 */
export function asRouteRequest(
  real: CallerRequest,
  route: RouteRequest,
  { config }: HttpRoute,
): { raw?: object } {
  const { method, template, url, params, query, body } = route;
  if (!real.raw) {
    const path = 'path' in real ? undefined : { path: route.path };
    return copy(real, {
      method,
      url,
      originalUrl: url,
      baseUrl: '',
      params,
      query,
      body,
      route: { path: template },
      ...path,
    });
  }
  // Fastify's request reads its method and its URL from Node's.
  const request = copy(real, {
    raw: copy(real.raw, { method, url, originalUrl: url, query, body: undefined }),
    originalUrl: url,
    params,
    query,
    body,
    [OPTIONS]: () => ({
      ...real.routeOptions,
      method,
      url: template,
      config: { ...config, method, url: template },
    }),
  });
  return Object.defineProperty(request, 'routeOptions', ROUTE_OPTIONS);
}

const stringify = configure({ deterministic: false });

/** The input in a route's request, as JSON. Middleware and guards may change it, and put anything there. */
export function inputText(request: object, replacer?: (key: string, value: unknown) => unknown): string {
  const { params, query, body } = request as RouteRequest;
  return stringify({ params, query, body }, replacer) as string;
}

/** For a skill whose input is not in the URL. A cache would take a GET for the same call as the last one. */
export function markAsPost(request: { raw?: object }): void {
  Object.assign(request.raw ?? request, { method: 'POST' });
}

/** Gives the real request what guards left on the route's, such as `user`, for whatever holds on to the real one. */
export function carryBack(request: object, real: object): void {
  for (const name of Object.keys(request))
    if (!OWN.has(name) && !name.startsWith('_') && (!(name in real) || name === 'user'))
      Reflect.set(real, name, Reflect.get(request, name));
}

/** A check that a request is for one of the hosts of `@Controller({ host })`, which also gives it their parameters. */
export function hostFilter({ hosts }: HttpRoute): (request: CallerRequest) => void {
  const matchers = hosts.map((host) => {
    if (typeof host !== 'string') return (name: string) => host.exec(name) && { ...host.exec(name)?.groups };
    const matches = match(host);
    return (name: string) => (matches(name) || undefined)?.params;
  });
  return (request) => {
    if (matchers.length === 0) return;
    const found = matchers.map((matches) => matches(request.hostname ?? '')).find(Boolean);
    if (!found) throw new ForbiddenException('This skill is not served on this host.');
    Object.assign(request, { hosts: found });
  };
}

/**
 * A spread defines its properties, where an assignment would fail on a getter such as Express's `query`. The
 * prototype comes first, since setting it afterwards gives each copy a shape of its own, which slows all who read it.
 */
function copy<T extends object>(source: T, changes: object): T {
  return { __proto__: Reflect.getPrototypeOf(source), ...source, ...changes };
}

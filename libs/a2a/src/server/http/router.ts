import { unescape } from 'node:querystring';
import { cardRoutes, documentRoutes } from '../protocol/bindings/documents.js';
import type { HttpRoute } from '../protocol/bindings/exchange.js';
import { jsonRpcRoutes } from '../protocol/bindings/json-rpc.js';
import { restRoutes } from '../protocol/bindings/rest.js';
import type { Endpoint } from '../protocol/endpoint.js';

/** A route at its place in the app. */
export interface MountedRoute extends HttpRoute {
  endpoint: Pick<Site, 'limits' | 'isPublic' | 'challenge'>;
}

/** Routes that belong to no agent. */
export interface Site extends Pick<Endpoint, 'limits'> {
  name: string;
  path: string;
  routes: HttpRoute[];
  /** It is answered ahead of the app's middleware, since it tells callers how to get past that. */
  isPublic?: boolean;
  /** The `WWW-Authenticate` header of any 401 here, whoever sends it. `given` is the one that they set. */
  challenge?: (origin: string, given: string | undefined) => string;
}

export interface Match {
  route: MountedRoute;
  params: Record<string, string>;
  query: URLSearchParams | undefined;
}

/** Finds the route for a request, in the same way on every adapter. */
export class Router {
  /** Their templates start at the origin. */
  readonly routes: MountedRoute[];
  private readonly fixed = new Map<string, MountedRoute>();
  private readonly variable: { route: MountedRoute; pattern: RegExp }[] = [];

  constructor(endpoints: readonly Endpoint[], sites: readonly Site[] = []) {
    // Longest path first, or an outer agent would take an inner one's name for a tenant.
    const agents = endpoints.toSorted((a, b) => b.agent.path.length - a.agent.path.length);
    this.routes = [...sites.flatMap(routesOfSite), ...agents.flatMap(routesOf)];
    for (const route of this.routes) {
      const key = `${route.verb} ${encodeURI(route.template)}`;
      if (route.template.includes('{')) this.variable.push({ route, pattern: patternOf(route.template) });
      else if (!this.fixed.has(key)) this.fixed.set(key, route);
    }
  }

  /** Whether any route needs to see its requests before the app's middleware does. */
  get hasEarlyRoutes(): boolean {
    return this.routes.some(({ endpoint }) => endpoint.isPublic || endpoint.challenge);
  }

  match(verb: string | undefined, url = ''): Match | undefined {
    const mark = url.indexOf('?');
    const path = mark < 0 ? url : url.slice(0, mark);
    const found = this.find(verb, path);
    const query = mark < 0 ? undefined : new URLSearchParams(url.slice(mark));
    return found && { route: found.route, params: found.params, query };
  }

  private find(verb: string | undefined, path: string): Omit<Match, 'query'> | undefined {
    const fixed = this.fixed.get(`${verb} ${path}`);
    if (fixed) return { route: fixed, params: {} };
    for (const { route, pattern } of this.variable) {
      const groups = route.verb === verb && pattern.exec(path)?.groups;
      if (!groups) continue;
      const params = Object.entries(groups).map(([name, value]) => [name, unescape(value)] as const);
      return { route, params: Object.fromEntries(params) };
    }
    return undefined;
  }
}

function routesOfSite(site: Site): MountedRoute[] {
  return site.routes.map((route) => ({ ...route, endpoint: site, template: site.path + route.template }));
}

function routesOf(endpoint: Endpoint): MountedRoute[] {
  const { path, primary } = endpoint.agent;
  const own = [...jsonRpcRoutes(endpoint), ...documentRoutes(endpoint), ...restRoutes(endpoint)];
  return [
    ...own.map((route) => ({ ...route, endpoint, template: path + route.template || '/' })),
    ...(primary ? cardRoutes(endpoint) : []).map((route) => ({ ...route, endpoint })),
  ];
}

function patternOf(template: string): RegExp {
  const source = template
    .split(/\{(\w+)\}/)
    .map((piece, index) =>
      index % 2 ? `(?<${piece}>[^/]+)` : encodeURI(piece).replace(/[$()*+.?]/g, '\\$&'),
    );
  return new RegExp(`^${source.join('')}$`);
}

import { jsonCopy } from '../../content/to-parts.js';
import type { JsonValue } from '../../wire/json.js';
import { readPipes, routeArguments, type HttpRoute, type NestInternals, type Target } from '../nest/index.js';
import { layOutInput, type Place, type Taker } from './input-layout.js';
import { RouteInput } from './route-input.js';
import type { RouteRequest } from './route-request.js';
import { apiParameters } from './swagger.js';
import { UrlPath } from './url-path.js';

/** The HTTP route that a skill's method also serves. */
export interface SkillRoute extends HttpRoute {
  /** Present under `@RouteSkill`, whose input and result are the route's as well as its protection. */
  input?: RouteInput;
  requestFor(input: JsonValue | undefined): RouteRequest;
}

/** Nest's names for the decorators that take a route's input. */
export const PLACES: Partial<Record<string, Place>> = { PARAM: 'path', QUERY: 'query', BODY: 'body' };

/** The route of a `@RouteSkill`. */
export function wholeRoute(target: Target, route: HttpRoute, { routes }: NestInternals): SkillRoute {
  const { prototype, method } = target;
  const types = (Reflect.getMetadata('design:paramtypes', prototype, method) ?? []) as unknown[];
  const takers = routeArguments(prototype, method)
    .sort((a, b) => a.index - b.index)
    .flatMap((argument): Taker[] => {
      const { builtIn = '', data, schema, index } = argument;
      const place = PLACES[builtIn];
      const name = typeof data === 'string' && data !== '' ? data : undefined;
      return place
        ? [{ place, name, type: schema ?? types[index], pipes: readPipes(routes.pipesOf(target, argument)) }]
        : [];
    });
  const path = new UrlPath(route, routes.all, routes.platform);
  const layout = layOutInput(route.method, path.variables, takers, apiParameters(target));
  const input = new RouteInput(route.method, path, layout, routes.platform);
  return { ...route, input, requestFor: (data) => input.requestFor(data) };
}

/** The route of an `@AgentSkill`, whose input is the body. A field also fills the path variable of its name. */
export function protectingRoute(route: HttpRoute, { routes }: NestInternals): SkillRoute {
  const urlPath = new UrlPath(route, routes.all, routes.platform);
  return {
    ...route,
    requestFor(input) {
      const formed = urlPath.form(input);
      const { template, path } = formed.report.problems.length > 0 ? urlPath.form({}) : formed;
      const body = input === undefined ? {} : jsonCopy(input);
      return { method: route.method, template, path, url: path, params: formed.params, query: {}, body };
    },
  };
}

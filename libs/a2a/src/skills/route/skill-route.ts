import { contractFor, type Schema } from '../../contracts/index.js';
import {
  parameterTypes,
  passesThrough,
  readPipes,
  routeArguments,
  uploadFieldsOf,
  type HttpRoute,
  type NestInternals,
  type Target,
} from '../nest/index.js';
import { hiddenTakers } from './hidden-input.js';
import { layOutInput, type Place, type Taker } from './input-layout.js';
import { RouteInput } from './route-input.js';
import { apiFileFields, apiParameters } from './swagger.js';
import { UrlPath } from './url-path.js';

/** The HTTP route that a skill's method also serves. */
export interface SkillRoute extends HttpRoute {
  input: RouteInput;
  /** Where it takes the message's files as a form: the names of their fields, and how many it takes. */
  uploads: { fields: string[]; max: number } | undefined;
  /** It answers through `@Res()`, and what it returns does not count. */
  writesResponse: boolean;
  /** A decorator that works only on a real request or response, so that no run can do without one. */
  needsRequest: string | undefined;
}

/** Nest's names for the decorators that take a route's input. */
export const PLACES: Partial<Record<string, Place>> = { PARAM: 'path', QUERY: 'query', BODY: 'body' };

/** `declared` is the skill's `input` option. A mistake throws, with the remedy. */
export function skillRoute(
  target: Target,
  route: HttpRoute,
  { routes }: NestInternals,
  declared: Schema | undefined,
): SkillRoute {
  const types = parameterTypes(target);
  const parameters = routeArguments(target).sort((a, b) => a.index - b.index);
  const has = (name: string): boolean => parameters.some(({ builtIn }) => builtIn === name);
  const takers = parameters.flatMap((argument): Taker[] => {
    const { builtIn = '', data, schema, index } = argument;
    const place = builtIn === 'RAW_BODY' ? 'body' : PLACES[builtIn];
    const name = typeof data === 'string' && data !== '' ? data : undefined;
    const type = builtIn === 'RAW_BODY' ? Object : (schema ?? types[index]);
    return place ? [{ place, name, type, pipes: readPipes(routes.pipesOf(target, argument)) }] : [];
  });
  const hidden = hiddenTakers(target, parameters).filter(
    ({ place }) => place !== 'body' || route.method !== 'GET',
  );

  let uploads: SkillRoute['uploads'];
  if (has('FILE') || has('FILES')) {
    const named = new Set([...uploadFieldsOf(target), ...apiFileFields(target)]);
    const [usual, max] = has('FILES') ? ['files', Infinity] : ['file', 1];
    uploads = { fields: named.size > 0 ? [...named] : [usual], max };
  }

  const path = new UrlPath(route, routes.all, routes.platform);
  const layout = layOutInput({
    method: route.method,
    variables: path.variables,
    takers: [...takers, ...hidden],
    api: apiParameters(target),
    fileFields: uploads?.fields,
    declared: declared && contractFor(declared).inputSchema,
  });
  const writesResponse = has('RESPONSE') && !passesThrough(target);
  const needs = [
    writesResponse && '@Res()',
    uploads && 'an upload',
    has('RAW_BODY') && '@RawBody()',
    route.hasSchema && '@RouteSchema()',
  ];
  const needsRequest = needs.find((name) => typeof name === 'string');
  return {
    ...route,
    input: new RouteInput(path, layout, routes.platform),
    uploads,
    writesResponse,
    needsRequest,
  };
}

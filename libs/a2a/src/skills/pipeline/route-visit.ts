import type { IncomingMessage } from 'node:http';
import { configure } from 'safe-stable-stringify';
import type { IncomingFile } from '../../content/incoming-file.js';
import type { MemoryRequest } from '../../platform/outbound/in-memory.js';
import { A2aError } from '../../wire/errors.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Arrival, NestInternals, Target, Visit } from '../nest/index.js';
import { multipart, type RouteRequest, type SkillRoute } from '../route/index.js';
import { visitFor, type Exchange } from './forwarding.js';

/** A request to a skill's route, which waits before the route's guards. */
export interface RouteVisit {
  visit: Visit;
  arrival: Arrival;
  /** The input that it was made from. */
  input: JsonValue | undefined;
  formed: RouteRequest;
  /** The body's JSON, as it was sent. */
  json: string | undefined;
}

/** Sends the route the request that this input stands for. A refusal on its way is an `A2aError`. */
export async function visitRoute(
  nest: NestInternals,
  { route, target }: { route: SkillRoute; target: Target },
  caller: Exchange,
  input: JsonValue | undefined,
  files: IncomingFile[],
): Promise<RouteVisit> {
  const formed = route.input.requestFor(input);
  const sent: MemoryRequest = { method: route.method, url: formed.url, headers: { ...route.versionHeaders } };
  const json = JSON.stringify(formed.body) as string | undefined;
  if (route.uploads && files.length > 0) {
    const form = multipart(formed.body, files, route.uploads.fields);
    [sent.headers['content-type'], sent.body] = [form.type, form.body];
  } else if (json !== undefined) {
    [sent.headers['content-type'], sent.body] = ['application/json', json];
  }
  const { visit, arrival } = await visitFor(nest, caller, sent, formed.headers);
  if (!isAt(target, arrival)) {
    visit.leave(404);
    throw new A2aError('PermissionDenied', "The app does not take this request to the skill's own route.");
  }
  if (formed.lists.length > 0) {
    // Express parses the query anew each time that it is read.
    const value = route.input.withLists((arrival.request as { query: JsonObject }).query, formed);
    Object.defineProperty(arrival.request, 'query', {
      value,
      configurable: true,
      writable: true,
      enumerable: true,
    });
  }
  return { visit, arrival, input, formed, json };
}

/** Another route may take the URL, as may the agent itself, and a host or a version may lead to none. */
function isAt({ prototype, method }: Target, { route }: Arrival): boolean {
  if (route?.context.getClass().prototype !== prototype) return false;
  const handler = route.context.getHandler();
  return handler === Reflect.get(prototype, method) || handler.name === method;
}

const stringify = configure({ deterministic: false });

/** The input as a route's request has it, if its middleware or guards, or the caller's own headers, have changed it. */
export function changedInput(
  { arrival, formed, json }: RouteVisit,
  route: SkillRoute,
): JsonObject | undefined {
  if (route.needsRequest) return undefined;
  const { params, query, body } = arrival.request as Record<string, unknown>;
  const given = (arrival.request as IncomingMessage).headers;
  const own = Object.fromEntries(Object.keys(formed.headers).map((name) => [name, given[name]]));
  const headers = stringify(own) === stringify(formed.headers) ? undefined : own;
  const isSame =
    !headers &&
    stringify(body) === json &&
    stringify([params, query]) === stringify([formed.params, route.input.queryOf(formed)]);
  if (isSame) return undefined;
  const exact = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? String(value) : value);
  return JSON.parse(stringify({ params, query, body, headers }, exact) as string) as JsonObject;
}

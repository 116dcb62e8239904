import type { AsyncResource } from 'node:async_hooks';
import type { IncomingMessage } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import { rawOf, type NestInternals } from '../nest/index.js';
import { carryOver, holdersOf, replace, type Replacement } from './carry-over.js';
import { headersFrom, visitFor, type Exchange } from './forwarding.js';
import { userOf } from './identify.js';

// An agent is as closed as its app. But a call may come by a way that the app's middleware is not on: over gRPC,
// at a path beside the agent's, or outside the global prefix. Such a call first goes through a door, which is an
// in-memory request to a URL that the middleware is on. It goes on with what the middleware left on that request.

/** By a call's request, the `exclusive` of its agent. */
const exclusives = new WeakMap<object, string>();

/** The doors of one agent: its own path, and that path under the global prefix. */
export class Entrance {
  /** The URL behind middleware that is on the agent's path alone, if there is any. */
  private readonly exclusive: string | undefined;
  private readonly own: string;
  private readonly prefixed: string | undefined;
  private readonly isPrefixBound: boolean;
  /** A module has bound middleware to the agent's path in a way that misses the paths below it. */
  private readonly isBoundExactly: boolean;
  private readonly entered = new WeakMap<object, Promise<AsyncResource | undefined>>();

  constructor(
    private readonly nest: NestInternals,
    private readonly path: string,
  ) {
    const { middleware, server } = nest;
    const { prefix } = middleware;
    const isInPrefix = `${path}/`.startsWith(`${prefix}/`);
    const stem = isInPrefix ? path.slice(prefix.length) : path;
    const bindings = middleware.bindingsOf(stem);
    // `forRoutes('a2a/{*path}')` is meant for the agent, but misses its own URL.
    const isOnlyBelow = stem !== '' && bindings.length > 0 && bindings.every((one) => one.path !== stem);
    this.own = path || '/';
    this.prefixed = isOnlyBelow ? `${prefix}${stem}/-` : isInPrefix ? undefined : prefix + path;
    this.isPrefixBound =
      middleware.isOnEveryPath || bindings.length > 0 || server.hasMiddleware(prefix + path, this.own);
    this.isBoundExactly = bindings.some(({ isPrefix }) => !isPrefix);
    const isBound = stem !== '' && bindings.length > 0;
    this.exclusive = isBound
      ? this.doors.at(-1)
      : this.doors.find((url) => server.hasMiddleware(url, `${prefix}/-`));
  }

  get doors(): string[] {
    return [this.own, ...(this.prefixed ? [this.prefixed] : [])];
  }

  /** Does `work` once all the agent's middleware has let this call through, in the async context that it made. */
  enter<T>(call: Exchange, work: () => Promise<T>): Promise<T> {
    if (this.exclusive) exclusives.set(call.request, this.exclusive);
    if (!this.nest.server.exists || (!this.prefixed && this.isAtOwnDoor(call))) return work();
    const entered = this.entered.get(call.request) ?? this.passDoors(call);
    this.entered.set(call.request, entered);
    return entered.then((scope) => (scope ? scope.runInAsyncScope(work) : work()));
  }

  /** Whether middleware turns away a request that has no credentials. It is asked once. */
  async refusesStrangers(url: string, method?: string): Promise<boolean> {
    return !(await this.nest.server.strangerAt(url, method));
  }

  private async passDoors(call: Exchange): Promise<AsyncResource | undefined> {
    const { nest, own, prefixed } = this;
    const pass = async (url: string): Promise<AsyncResource> => {
      const { scope, replacements } = await passDoor(nest, call, url);
      replace(replacements);
      return scope;
    };
    const scope = (await this.needsOwnDoor(call)) ? await pass(own) : undefined;
    if (!prefixed || !(this.isPrefixBound || (await this.refusesStrangers(prefixed)))) return scope;
    return scope ? scope.runInAsyncScope(pass, undefined, prefixed) : pass(prefixed);
  }

  /** Below the agent's path nearly all middleware has run, and a second request would count twice in a rate limit. */
  private needsOwnDoor(call: Exchange): boolean | Promise<boolean> {
    if (this.isAtOwnDoor(call)) return false;
    if (this.isBoundExactly || !pathOf(call)?.startsWith(`${this.path}/`)) return true;
    return !userOf(call.request) && this.refusesStrangers(this.own);
  }

  private isAtOwnDoor(call: Exchange): boolean {
    return pathOf(call) === this.own && rawOf(call.request).method === 'POST';
  }
}

/** Takes a call through the middleware at this URL. A refusal is an `A2aError`. */
export async function passDoor(
  nest: NestInternals,
  call: Exchange,
  url: string,
): Promise<{ scope: AsyncResource; replacements: Replacement[] }> {
  const headers = { 'content-type': 'application/json' };
  const { visit, arrival } = await visitFor(nest, call, { method: 'POST', url, headers, body: '{}' });
  // A default, such as a guest, must not take the place of one whom middleware on the agent's path has signed in.
  const user = userOf(call.request);
  const isOther = user != null && !isDeepStrictEqual(user, userOf(arrival.request));
  const exclusive = exclusives.get(call.request);
  const misses = exclusive !== undefined && exclusive !== url;
  const stranger = isOther || misses ? await nest.server.strangerAt(url) : undefined;
  const atAgent = misses ? await nest.server.strangerAt(exclusive) : undefined;
  const replacements = carryOver(
    arrival,
    call,
    stranger,
    atAgent ? holdersOf(atAgent) : misses ? [] : undefined,
  );
  // Middleware may put what it has verified in the place of a header that the caller sent.
  const [sent, left] = [headersFrom(call.request), headersFrom(arrival.request)];
  for (const { headers: own } of [call.request, rawOf(call.request)] as IncomingMessage[])
    for (const name in { ...sent, ...left })
      if (!(name in left)) delete own[name];
      else if (left[name] !== sent[name]) own[name] = left[name];
  visit.leave(204);
  // What middleware has put into the empty body was meant for the input, and has to be noticed.
  const { body = {} } = arrival.request as { body?: object };
  if (Object.keys(body).length > 0) Object.assign(((call.request as { body?: object }).body ??= {}), body);
  return { scope: arrival.scope, replacements };
}

/** `undefined` for a call that did not come over HTTP. */
function pathOf({ request }: Exchange): string | undefined {
  const { httpVersion, url } = rawOf<IncomingMessage>(request);
  return httpVersion ? url?.split('?', 1)[0] : undefined;
}

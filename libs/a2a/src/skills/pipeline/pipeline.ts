import { AsyncResource } from 'node:async_hooks';
import { ForbiddenException, HttpException, Logger, type CanActivate, type Type } from '@nestjs/common';
import type { Caller } from '../../tasks/caller.js';
import { TaskException } from '../../tasks/exceptions.js';
import { rejection } from '../../tasks/intake/index.js';
import { logError } from '../../telemetry/log-error.js';
import { A2aError } from '../../wire/errors.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Parameter } from '../declaration/index.js';
import { StandInReply, type Enhanced, type NestInternals, type Target } from '../nest/index.js';
import { asRouteRequest, hostFilter, inputText, type RouteRequest, type SkillRoute } from '../route/index.js';
import { refusal } from './refusal.js';
import { SkillCallArgument, type SkillCall } from './skill-call.js';

/** The module's and the agent's settings that bear on every call. */
export interface PipelineSettings {
  nest: NestInternals;
  agentGuards: ((request: object) => CanActivate | Promise<CanActivate>)[];
  identify: (request: object) => Caller | undefined | Promise<Caller | undefined>;
  restoreRequest(caller: Caller): object | undefined | Promise<object | undefined>;
  skipInterceptors: Type[];
}

/** A request that a method's guards have let through. */
export interface Admission {
  caller: Caller | undefined;
  request: object;
  reply: object | undefined;
  call: SkillCallArgument;
  enhanced: Enhanced;
  /** Where a route's guards or middleware could not run, what the input lacks for its URL. */
  unguarded?: Problem[];
  /** Where `request` is a route's. */
  onRoute?: OnRoute;
}

interface OnRoute {
  /** The request that came. */
  real: object;
  input: JsonValue | undefined;
  /** Under `@RouteSkill`, the `inputText` before any middleware or guard. */
  sent: string | undefined;
  /** The async context that middleware and guards have left. */
  scope: AsyncResource;
}

/** The input as a route's middleware and guards have left it, if they have changed it. */
export function changedInput({ request, onRoute }: Admission): JsonObject | undefined {
  if (!onRoute?.sent || inputText(request) === onRoute.sent) return undefined;
  const exact = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? String(value) : value);
  return JSON.parse(inputText(request, exact)) as JsonObject;
}

/** An agent's skills share their settings, so each agent warns once. */
const warned = new WeakSet<PipelineSettings>();

/** Nest's middleware, guards and filters around one method. */
export class Pipeline {
  /** Whether the guards are a route's, which judge the input as well as the caller. */
  readonly readsInput: boolean;
  private readonly checkHost: ((request: object) => void) | undefined;
  private fixed: Enhanced | undefined;

  constructor(
    private readonly target: Target,
    private readonly parameters: Parameter[],
    readonly settings: PipelineSettings,
    private readonly route?: SkillRoute,
  ) {
    this.readsInput = route !== undefined;
    this.checkHost = route?.input && hostFilter(route);
  }

  /**
   * Runs a route's middleware, then the global, agent and skill guards, and identifies the caller. A refusal is an
   * `A2aError`. `input` is what a route's request is to hold.
   */
  admit(
    request: object,
    reply: object,
    skillCall: SkillCall | undefined,
    input?: JsonValue,
  ): Promise<Admission> {
    const call = new SkillCallArgument(skillCall);
    return this.route
      ? this.admitToRoute(this.route, request, reply, call, input)
      : this.guard(request, reply, call, true);
  }

  private async admitToRoute(
    route: SkillRoute,
    real: object,
    reply: object,
    call: SkillCallArgument,
    input: JsonValue | undefined,
  ): Promise<Admission> {
    const { middleware } = this.settings.nest;
    if (route.input && !middleware.isKnown)
      throw new Error(
        'A module has middleware that Nest has not mounted, so it cannot protect a @RouteSkill. Give the app an HTTP server.',
      );
    const formed = route.requestFor(input);
    const request = asRouteRequest(real, formed, route);
    const sent = route.input && inputText(request);
    let scope: AsyncResource | undefined;
    try {
      this.checkHost?.(request);
      if (!formed.problems) scope = await middleware.run(rawOf(request), rawOf(real), reply, formed.path);
    } catch (error) {
      throw refusal(error, undefined);
    }
    if (formed.problems) return this.admitWithoutUrl(request, reply, call, formed);
    const guard = (): Promise<Admission> => this.guard(request, reply, call, true, { real, input, sent });
    if (!scope) return guard();
    const hasSignedIn = !hasUser(real) && hasUser(request);
    const admission = await scope.runInAsyncScope(guard);
    if (hasSignedIn && admission.caller) this.warnIfOnlyRoutesIdentify(admission);
    return admission;
  }

  /** With a global or an agent guard, that may identify callers where no route does. */
  private warnIfOnlyRoutesIdentify({ enhanced }: Admission): void {
    const { settings } = this;
    if (enhanced.guards.global.length + settings.agentGuards.length > 0 || warned.has(settings)) return;
    warned.add(settings);
    new Logger('A2A').warn(
      "Only the routes' middleware identifies callers, so they are anonymous to ListTasks, the router and MCP's tool list. " +
        "Authenticate in the agent's `guards`, or bind the middleware to the agent's path and those below it too, and exclude them from any global prefix.",
    );
  }

  /** The route's own guards and middleware would judge a request that the route never gets. */
  private async admitWithoutUrl(
    request: object,
    reply: object,
    call: SkillCallArgument,
    { method, path, problems = [] }: RouteRequest,
  ): Promise<Admission> {
    const hasMiddleware = this.settings.nest.middleware.covers(method, path);
    const admission = await this.guard(request, reply, call, false).catch((error: unknown) => {
      // A global guard may rely on what the middleware would have found out.
      const isFinal = error instanceof A2aError && error.kind !== 'PermissionDenied';
      throw hasMiddleware && !isFinal ? rejection(problems) : error;
    });
    if (hasMiddleware || admission.enhanced.guards.own.length > 0) admission.unguarded = problems;
    return admission;
  }

  private async guard(
    request: object,
    reply: object,
    call: SkillCallArgument,
    withOwn: boolean,
    onRoute?: Omit<OnRoute, 'scope'>,
  ): Promise<Admission> {
    const { nest, agentGuards, identify } = this.settings;
    let filtered: unknown;
    // A request-scoped provider or `identify` may refuse the request too.
    try {
      const enhanced = this.fixed ?? (await this.enhance(request));
      const admission: Admission = { caller: undefined, request, reply, call, enhanced };
      const guards = [...enhanced.guards.global];
      for (const guard of agentGuards) guards.push(await guard(request));
      if (withOwn) guards.push(...enhanced.guards.own);
      try {
        if (guards.length > 0 && !(await nest.activate(guards, enhanced, [request, reply, call]))) {
          throw new ForbiddenException();
        }
      } catch (error) {
        filtered = await this.filter(admission, error);
        throw error;
      }
      if (onRoute) admission.onRoute = { scope: new AsyncResource('a2a-route'), ...onRoute };
      admission.caller = await identify(request);
      return admission;
    } catch (error) {
      throw refusal(error, filtered);
    }
  }

  /** For a run with no live request, which no guard sees. */
  async restore(request: object, caller: Caller | undefined, skillCall: SkillCall): Promise<Admission> {
    const enhanced = this.fixed ?? (await this.enhance(request));
    return { caller, request, reply: undefined, call: new SkillCallArgument(skillCall), enhanced };
  }

  /** Hands an error to the app's filter for it. What the filter writes or throws takes the error's place. */
  async filter({ enhanced, request, reply, call }: Admission, error: unknown): Promise<unknown> {
    const filter = enhanced.filters.find(
      ({ exceptionMetatypes: types }) => types.length === 0 || types.some((type) => error instanceof type),
    );
    if (!filter) return error;
    const standIn = new StandInReply(reply);
    try {
      await filter.func(error, this.settings.nest.executionContext(enhanced, [request, standIn, call]));
    } catch (thrown) {
      const isMeant = thrown === error || thrown instanceof HttpException || thrown instanceof TaskException;
      if (!isMeant) logError(thrown, 'an exception filter');
      return thrown;
    }
    return standIn.toException(error) ?? error;
  }

  private async enhance(request: object): Promise<Enhanced> {
    const { nest } = this.settings;
    const pipes = this.parameters.map((parameter) => parameter.pipes);
    if (nest.isScoped(this.target)) return nest.enhance(this.target, pipes, request);
    return (this.fixed = await nest.enhance(this.target, pipes));
  }
}

function hasUser(request: object): boolean {
  return Boolean((rawOf(request) as { user?: unknown }).user);
}

/** Middleware gets Node's own request, which Fastify keeps within its own. */
function rawOf(request: { raw?: object }): object {
  return request.raw ?? request;
}

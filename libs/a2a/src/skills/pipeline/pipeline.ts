import { AsyncResource } from 'node:async_hooks';
import { ForbiddenException, HttpException, type CanActivate, type Type } from '@nestjs/common';
import type { IncomingFile } from '../../content/incoming-file.js';
import type { Caller } from '../../tasks/caller.js';
import { TaskException } from '../../tasks/exceptions.js';
import { rejection } from '../../tasks/intake/index.js';
import { logError } from '../../platform/telemetry/log-error.js';
import { A2aError } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Parameter } from '../declaration/index.js';
import {
  shareProviders,
  StandInReply,
  type Enhanced,
  type NestInternals,
  type Target,
} from '../nest/index.js';
import { CREDENTIAL, type SkillRoute } from '../route/index.js';
import { asTheyAre, replace } from './carry-over.js';
import { passDoor } from './entrance.js';
import { exceptionOf, refuseAsAnswered, type Exchange } from './forwarding.js';
import { userOf, type Identify } from './identify.js';
import { refusal } from './refusal.js';
import { visitRoute, type RouteVisit } from './route-visit.js';
import type { LiveCall } from './skill-call.js';

/** The module's and the agent's settings that bear on every call. */
export interface PipelineSettings {
  nest: NestInternals;
  agentGuards: ((request: object) => CanActivate | Promise<CanActivate>)[];
  identify: Identify;
  restoreRequest(caller: Caller): object | undefined | Promise<object | undefined>;
  skipInterceptors: Type[];
}

/** What a route's request is to hold. */
interface RouteCall {
  input: JsonValue | undefined;
  files: IncomingFile[];
}

/** A request that a method's guards have let through. */
export interface Admission {
  caller: Caller | undefined;
  request: object;
  reply: object | undefined;
  /** The third of a context's arguments, which `skillCall` reads. */
  call: object;
  enhanced: Enhanced;
  /** The async context that the skill's own middleware and guards have left. */
  scope?: AsyncResource;
  /** What they have put into the context of nestjs-cls. */
  cls?: Record<string, unknown>;
  /** Puts on `request` what the controller's middleware has replaced there. The guards of other skills share it. */
  claimRequest?(): void;
  /** Set where `request` went to the skill's route. It stays open until it is answered or left. */
  onRoute?: RouteVisit;
  /** Where a route's guards or middleware could not run, why the input gives no request. */
  unguarded?: Problem[];
}

/** The requests whose user, if they have one, is a guard's. That guard signs a route's request in too. */
const cameWithNoUser = new WeakSet<object>();

/** Nest's middleware, guards and filters around one method. */
export class Pipeline {
  /** Whether it has guards or a controller's middleware, beside the app's and the agent's. */
  readonly isProtected: boolean;
  /** A rough measure of how much it refuses: its guards, whether its path names something, and whether it takes credentials. */
  readonly strictness: number;
  /** For a skill that is no route, the URL behind its controller's middleware. */
  readonly door: string | undefined;
  private readonly refusedRequests = new WeakMap<object, object>();
  private fixed: Enhanced | undefined;

  constructor(
    private readonly target: Target,
    private readonly parameters: Parameter[],
    readonly settings: PipelineSettings,
    readonly route?: SkillRoute,
  ) {
    const { nest } = settings;
    const controller = target.prototype.constructor;
    this.door = route ? undefined : nest.middleware.doorOf(controller);
    const guards = nest.namesOf('guards', target).own.length;
    this.isProtected = guards > 0 || nest.middleware.isOn(controller);
    const takesCredentials = [...(route?.input.layout.fields.keys() ?? [])].some((name) =>
      CREDENTIAL.test(name),
    );
    this.strictness =
      guards + (route?.paths.some((path) => path.includes(':')) ? 0.5 : 0) + (takesCredentials ? 100 : 0);
  }

  /**
   * Runs the middleware of the skill's route or controller, then the global, agent and skill guards, and identifies
   * the caller. A refusal is an `A2aError`.
   */
  admit(
    request: object,
    reply: object,
    skillCall: LiveCall | undefined,
    sent?: RouteCall,
  ): Promise<Admission> {
    const { route, door } = this;
    const [caller, call] = [{ request, reply }, skillCall ?? {}];
    if (route) return this.admitToRoute(route, caller, call, sent);
    return door ? this.admitAtDoor(door, caller, call) : this.guard(caller, call);
  }

  /** Whom the request that met this refusal said it came from. That proves nothing, since the guards have not agreed. */
  async claimantOf(refused: unknown): Promise<Caller | undefined> {
    const request =
      this.refusedRequests.get(refused as object) ??
      this.refusedRequests.get((refused as Error | undefined)?.cause as object);
    return request && userOf(request) ? this.settings.identify(request) : undefined;
  }

  /** For a run with no live request, which no guard sees. Request-scoped providers get `provided`. */
  async restore(
    { request, provided }: { request: object; provided: object },
    caller: Caller | undefined,
    call: LiveCall,
  ): Promise<Admission> {
    const enhanced = this.fixed ?? (await this.enhance(provided));
    if (!this.fixed) shareProviders(provided, request);
    return { caller, request, reply: undefined, call, enhanced };
  }

  /** Hands an error to the app's filters. What they answer or throw takes the error's place. */
  async filter(admission: Admission, error: unknown): Promise<unknown> {
    const visit = admission.onRoute?.visit;
    if (!visit) return this.filterOnStandIn(admission, error);
    const answer = visit.isAnswered ? undefined : await exceptionOf(await visit.fail(error), error);
    return answer ?? error;
  }

  /** As `filter`, but it leaves a route's response open. */
  async filterOnStandIn({ enhanced, request, reply, call }: Admission, error: unknown): Promise<unknown> {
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

  private async admitAtDoor(door: string, caller: Exchange, call: object): Promise<Admission> {
    const { scope, replacements } = await passDoor(this.settings.nest, caller, door);
    const before = asTheyAre(replacements);
    replace(replacements);
    try {
      const admission = await scope.runInAsyncScope(() => this.guard(caller, call));
      const guarded = asTheyAre(replacements);
      admission.claimRequest = () => replace(guarded);
      return admission;
    } finally {
      replace(before);
    }
  }

  private async admitToRoute(
    route: SkillRoute,
    caller: Exchange,
    call: object,
    { input, files }: RouteCall = { input: undefined, files: [] },
  ): Promise<Admission> {
    const { problems } = route.input.requestFor(input);
    if (problems.length > 0) return this.admitWithoutRequest(route, caller, call, input);
    const onRoute = await visitRoute(
      this.settings.nest,
      { route, target: this.target },
      caller,
      input,
      files,
    );
    const { visit, arrival } = onRoute;
    try {
      // A guard may answer by itself, with a redirect to a login page for one, and never return.
      const guarding = arrival.scope.runInAsyncScope(() => this.guard(arrival, call, { onRoute, caller }));
      const admission = await Promise.race([guarding, visit.unasked]);
      return admission && !visit.isAnswered ? admission : await refuseAsAnswered(visit);
    } catch (error) {
      visit.leave(500);
      if (error instanceof Error) this.refusedRequests.set(error, arrival.request);
      throw error;
    }
  }

  /** The route's own guards and middleware would judge a request that the route never gets. */
  private async admitWithoutRequest(
    route: SkillRoute,
    caller: Exchange,
    call: object,
    input: JsonValue | undefined,
  ): Promise<Admission> {
    const verdict = await route.input.contract.parse(input ?? {});
    const problems = verdict.ok ? [] : verdict.problems;
    const admission = await this.guard(caller, call, { skipsOwn: true }).catch((error: unknown) => {
      // A global guard may rely on what the route's middleware would have found out.
      const isFinal = error instanceof A2aError && error.kind !== 'PermissionDenied';
      throw this.isProtected && !isFinal ? rejection(problems) : error;
    });
    if (this.isProtected) admission.unguarded = problems;
    return admission;
  }

  private async guard(
    { request, reply }: Exchange,
    call: object,
    { onRoute, caller, skipsOwn }: { onRoute?: RouteVisit; caller?: Exchange; skipsOwn?: boolean } = {},
  ): Promise<Admission> {
    const { nest, agentGuards, identify } = this.settings;
    // Middleware on the agent's path alone has signed this caller in. The route's guards must not see that user.
    const atAgent =
      caller && userOf(caller.request) && !userOf(request) && !cameWithNoUser.has(caller.request)
        ? caller
        : undefined;
    const { global, own } = this.fixed?.guards ?? {};
    const isUnguarded = agentGuards.length === 0 && global?.length === 0 && own?.length === 0;
    if (!isUnguarded && !onRoute && !userOf(request)) cameWithNoUser.add(request);
    let filtered: unknown;
    // A request-scoped provider or `identify` may refuse the request too.
    try {
      const enhanced = this.fixed ?? (await this.enhance(request));
      const admission: Admission = { caller: undefined, request, reply, call, enhanced, onRoute };
      const activate = async (guards: CanActivate[], on: Exchange): Promise<void> => {
        if (!(await nest.activate(guards, enhanced, [on.request, on.reply, call])))
          throw new ForbiddenException();
      };
      const ofAgent: CanActivate[] = [];
      for (const guard of agentGuards) ofAgent.push(await guard(atAgent?.request ?? request));
      const guards = [
        ...enhanced.guards.global,
        ...(atAgent ? [] : ofAgent),
        ...(skipsOwn ? [] : enhanced.guards.own),
      ];
      try {
        if (atAgent) await activate(ofAgent, atAgent);
        if (guards.length > 0) await activate(guards, { request, reply });
      } catch (error) {
        filtered = await this.filter(admission, error);
        throw error;
      }
      admission.cls = nest.cls?.get();
      // A guard may have entered a store, as that of nestjs-cls does.
      if (onRoute || this.door || guards.length > 0) admission.scope = new AsyncResource('a2a-skill');
      admission.caller = await identify(atAgent && !userOf(request) ? atAgent.request : request);
      return admission;
    } catch (error) {
      throw refusal(error, filtered);
    }
  }

  private async enhance(request: object): Promise<Enhanced> {
    const { nest } = this.settings;
    const pipes = this.parameters.map((parameter) => parameter.pipes);
    if (nest.isScoped(this.target)) return nest.enhance(this.target, pipes, request);
    return (this.fixed = await nest.enhance(this.target, pipes));
  }
}

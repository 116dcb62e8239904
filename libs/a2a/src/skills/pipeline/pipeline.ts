import { ForbiddenException, HttpException, type CanActivate, type Type } from '@nestjs/common';
import type { Caller } from '../../tasks/caller.js';
import { TaskException } from '../../tasks/exceptions.js';
import { logError } from '../../telemetry/log-error.js';
import { A2aError } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Parameter } from '../declaration/index.js';
import { StandInReply, type Enhanced, type NestInternals, type Target } from '../nest/index.js';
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
}

/** Nest's guards and filters around one method. */
export class Pipeline {
  /** Whether the guards are a route's, which judge the input as well as the caller. */
  readonly readsInput: boolean = false;
  private fixed: Enhanced | undefined;

  constructor(
    private readonly target: Target,
    private readonly parameters: Parameter[],
    readonly settings: PipelineSettings,
  ) {}

  /** Runs the global, agent and skill guards, then identifies the caller. A refusal is an `A2aError`. */
  async admit(
    request: object,
    reply: object,
    skillCall: SkillCall | undefined,
    _input?: JsonValue,
  ): Promise<Admission> {
    const { nest, agentGuards, identify } = this.settings;
    const call = new SkillCallArgument(skillCall);
    let filtered: unknown;
    // A request-scoped provider or `identify` may refuse the request too.
    try {
      const enhanced = this.fixed ?? (await this.enhance(request));
      const admission: Admission = { caller: undefined, request, reply, call, enhanced };
      const guards = [...enhanced.guards.global];
      for (const guard of agentGuards) guards.push(await guard(request));
      guards.push(...enhanced.guards.own);
      try {
        if (guards.length > 0 && !(await nest.activate(guards, enhanced, [request, reply, call]))) {
          throw new ForbiddenException();
        }
      } catch (error) {
        filtered = await this.filter(admission, error);
        throw error;
      }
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

const REFUSALS = {
  401: 'Unauthenticated',
  403: 'PermissionDenied',
  429: 'TooManyRequests',
  503: 'Unavailable',
} as const;

/** A filter can reword a guard's refusal or change its kind, but cannot undo it. */
function refusal(thrown: unknown, filtered: unknown): unknown {
  const exceptions = [filtered, thrown].filter((error) => error instanceof HttpException);
  for (const exception of exceptions) {
    const status = exception.getStatus();
    if (status in REFUSALS)
      return new A2aError(REFUSALS[status as keyof typeof REFUSALS], messageOf(exception));
  }
  const other = exceptions.find((exception) => exception.getStatus() >= 400 && exception.getStatus() < 500);
  return other ? new A2aError('PermissionDenied', messageOf(other)) : thrown;
}

/** `ValidationPipe` and others give a list of messages, which the exception's own `message` leaves out. */
export function messagesOf(exception: HttpException): string[] {
  const response = exception.getResponse();
  const said: unknown = typeof response === 'string' ? response : (response as { message?: unknown }).message;
  const messages = [said]
    .flat()
    .filter((message) => typeof message === 'string' && message !== '') as string[];
  if (messages.length > 0) return messages;
  return [exception.cause instanceof HttpException ? exception.cause.message : exception.message];
}

export function messageOf(exception: HttpException): string {
  return messagesOf(exception).join('; ');
}

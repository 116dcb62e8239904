import { isDeepStrictEqual } from 'node:util';
import { Logger } from '@nestjs/common';
import { context } from '@opentelemetry/api';
import { jsonCopy } from '../../content/to-parts.js';
import { declaredKeys } from '../../contracts/index.js';
import { digest, type Question } from '../../tasks/format/index.js';
import { InvalidInputException } from '../../tasks/exceptions.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { nextQuestionId } from '../../tasks/questions/index.js';
import {
  isLibraryError,
  restoreClass,
  type Conclusion,
  type Run,
  type Runnable,
  type RunServices,
  type RunStart,
} from '../../tasks/workflow/index.js';
import { describeSkill, type SkillDefinition, type SkillDescription } from '../declaration/index.js';
import { SkillInput } from './input.js';
import { Invocation } from './invocation.js';
import { standInRequest, type Target } from '../nest/index.js';
import { outcomeOfError } from './outcomes.js';
import { asRouteRequest, carryBack, markAsPost } from '../route/index.js';
import { LiveCall, Pipeline, type Admission, type PipelineSettings } from '../pipeline/index.js';
import { SkillResult } from './result.js';

/** What a skill takes from its agent. */
export interface SkillHome {
  id: string;
  path: string;
  onInvalidInput?: 'ask' | 'reject';
  resultInStatus?: boolean;
}

/** One version of one skill of one agent: a method, ready to be called. */
export class Skill implements Runnable {
  readonly id: string;
  readonly version: number;
  readonly timeoutMs: number | undefined;
  readonly restarts: number | undefined;
  readonly queue: boolean;
  readonly rejectsInvalidInput: boolean;
  readonly confirms: boolean;
  readonly takesText: boolean;
  readonly description: SkillDescription;
  /** The input's top-level keys, for routing. */
  readonly keys: ReturnType<typeof declaredKeys> | undefined;
  readonly input: SkillInput;
  readonly pipeline: Pipeline;
  private readonly hasInputBeyondUrl: boolean;

  constructor(
    readonly definition: SkillDefinition,
    readonly target: Target,
    private readonly agent: SkillHome,
    settings: PipelineSettings,
    services: RunServices,
  ) {
    const { options } = definition;
    this.id = definition.id;
    this.version = definition.version;
    this.timeoutMs = options.timeoutMs;
    this.restarts = options.restarts;
    this.queue = options.queue ?? false;
    this.rejectsInvalidInput =
      options.respondWith === 'message' || (options.onInvalidInput ?? agent.onInvalidInput) === 'reject';
    this.confirms = options.confirm ?? false;
    this.takesText = definition.parameters.some(({ source }) => source === 'text');
    this.description = describeSkill(definition, agent.id);
    const { input } = this.description;
    this.keys = input && declaredKeys(input.schema);
    this.input = new SkillInput(definition.input, input?.mediaType.toLowerCase(), services);
    this.pipeline = new Pipeline(target, definition.parameters, settings, definition.route);
    const { route } = definition;
    const takesParts = this.takesText || definition.input.files !== undefined;
    this.hasInputBeyondUrl = route?.input ? route.method === 'GET' && takesParts : route !== undefined;
  }

  inputQuestion(fold: TaskFold): Question {
    return {
      kind: 'input',
      id: fold.question?.kind === 'input' ? fold.question.id : nextQuestionId(fold),
      prompt: [{ text: `The skill "${this.id}" needs valid input before it can go on.` }],
      schema: this.description.input?.schema,
    };
  }

  async execute(run: Run, start: RunStart): Promise<Conclusion | undefined> {
    const { pipeline, input, definition } = this;
    const admission = (start.admission as Admission | undefined) ?? (await this.withoutRequest(run.fold));
    try {
      const data = start.input && !input.generates ? start.input : await input.restore(run);
      if ('problems' in data) throw new InvalidInputException(data.problems);
      if (!run.isOpen) return undefined;
      if (start.admission && pipeline.readsInput) assertSeen(admission, run.fold);
      if (this.hasInputBeyondUrl) markAsPost(admission.request);
      const result = new SkillResult(definition.output, this.description, run);
      const invocation = new Invocation({
        run,
        admission,
        pipeline,
        definition,
        input,
        data: data.value,
        result,
      });
      await asAdmitted(admission, () => invocation.perform());
      return {
        kind: 'completed',
        streamed: invocation.streamed,
        resultInStatus: this.agent.resultInStatus ?? false,
      };
    } catch (thrown) {
      if (!run.isOpen || run.kind === 'recall') return undefined;
      restoreClass(
        thrown,
        admission.enhanced.filters.flatMap(({ exceptionMetatypes }) => exceptionMetatypes),
      );
      // The app's filters never see the library's own errors.
      const error = isLibraryError(thrown) ? thrown : await pipeline.filter(admission, thrown);
      const outcome = outcomeOfError(run, this, error, thrown);
      const isUnexpected = outcome.kind === 'ended' && outcome.error?.id !== undefined;
      if (isUnexpected && !start.admission) warnIfUserIsMissing(admission, run.fold);
      return outcome;
    }
  }

  private async withoutRequest({ caller, data, guarded }: TaskFold): Promise<Admission> {
    const { agent, pipeline } = this;
    const request = standInRequest(
      agent.path || '/',
      caller && (await pipeline.settings.restoreRequest(caller)),
    );
    const { route } = this.definition;
    const skillCall = new LiveCall(agent.id, this.id, 'SendMessage', undefined, () => data);
    // The app may have corrected the input since, and no guard has a say in that.
    const changes =
      guarded && guarded.of === digest(data ?? null)
        ? { body: undefined, ...jsonCopy(guarded.request) }
        : undefined;
    return pipeline.restore(
      route ? asRouteRequest(request, { ...route.requestFor(data), ...changes }, route) : request,
      caller,
      skillCall,
    );
  }
}

/** Whichever binding has brought the message, the route's protection must not depend on its getting this right. */
function assertSeen({ onRoute }: Admission, { data }: TaskFold): void {
  if (!onRoute || !isDeepStrictEqual(onRoute.input, data))
    throw new Error("The route's guards have not seen the task's input, so its handler is not called.");
}

/** The error itself says only that something is undefined. */
function warnIfUserIsMissing({ caller, request }: Admission, { id }: TaskFold): void {
  if (!caller || (request as { user?: unknown }).user) return;
  new Logger('A2A').warn(
    `Task ${id} failed in a run with no live request, where request.user was not set. If the skill reads it, ` +
      'give A2aModule a restoreRequest that sets it, such as (caller) => ({ user: caller }).',
  );
}

/** A route's handler goes on from where its middleware and guards left off, though within the run's own span. */
function asAdmitted({ onRoute, request }: Admission, work: () => Promise<void>): Promise<void> {
  if (!onRoute) return work();
  carryBack(request, onRoute.real);
  const active = context.active();
  return onRoute.scope.runInAsyncScope(() => context.with(active, work));
}

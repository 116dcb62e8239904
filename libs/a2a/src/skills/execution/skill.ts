import type { IncomingMessage } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import { HttpException } from '@nestjs/common';
import { context } from '@opentelemetry/api';
import { declaredKeys } from '../../contracts/index.js';
import type { Question, RequestNames } from '../../tasks/format/index.js';
import { InvalidInputException, TaskException } from '../../tasks/exceptions.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { nextQuestionId } from '../../tasks/questions/index.js';
import {
  isLibraryError,
  keepDefaults,
  keepFields,
  RunSecrets,
  restoreClass,
  stopForLateEvents,
  type Conclusion,
  type Run,
  type Runnable,
  type RunServices,
  type RunStart,
} from '../../tasks/workflow/index.js';
import { problemsInWords } from '../../wire/problem.js';
import { describeSkill, type SkillDefinition, type SkillDescription } from '../declaration/index.js';
import { SkillInput, type CheckedInput } from './input.js';
import { Invocation } from './invocation.js';
import { rawOf, type Target } from '../nest/index.js';
import { outcomeOfError } from './outcomes.js';
import { namesIn } from './request-names.js';
import { forHandler, restoredRequest } from './restored-request.js';
import { LiveCall, Pipeline, type Admission, type PipelineSettings } from '../pipeline/index.js';
import { SkillResult } from './result.js';

const HOUR = 60 * 60 * 1000;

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
  readonly confirms: Runnable['confirms'];
  readonly isAtomic: boolean;
  readonly takesText: boolean;
  readonly takesTask: boolean;
  readonly keeping: { ms: number; isCap: boolean } | undefined;
  readonly description: SkillDescription;
  /** The input's top-level keys, for routing. */
  readonly keys: ReturnType<typeof declaredKeys> | undefined;
  readonly input: SkillInput;
  readonly pipeline: Pipeline;
  private readonly hasInputBeyondUrl: boolean;
  /** A parameter, a request-scoped provider or nestjs-cls takes something from the request for the handler. */
  private readonly readsRequest: boolean;

  constructor(
    readonly definition: SkillDefinition,
    readonly target: Target,
    private readonly agent: SkillHome,
    settings: PipelineSettings,
    services: RunServices,
  ) {
    const { options, route } = definition;
    this.id = definition.id;
    this.version = definition.version;
    this.timeoutMs = options.timeoutMs;
    this.restarts = options.restarts;
    this.queue = options.queue ?? false;
    this.rejectsInvalidInput =
      options.respondWith === 'message' || (options.onInvalidInput ?? agent.onInvalidInput) === 'reject';
    const changes = route !== undefined && route.method !== 'GET';
    this.confirms = options.confirm ?? (route || options.respondWith === 'message' ? changes : 'in doubt');
    this.takesTask = definition.takesTask;
    this.isAtomic = changes && !this.takesTask;
    const keepMs = options.keepMs ?? (route?.method === 'GET' ? HOUR : undefined);
    this.keeping = keepMs === undefined ? undefined : { ms: keepMs, isCap: options.keepMs === undefined };
    this.takesText = definition.parameters.some(({ source }) => source === 'text');
    this.description = describeSkill(definition, agent.id);
    const { input } = this.description;
    this.keys = input && declaredKeys(input.schema);
    this.input = new SkillInput(definition.input, input?.mediaType.toLowerCase(), services);
    this.pipeline = new Pipeline(target, definition.parameters, settings, route);
    const takesParts = this.takesText || definition.input.files !== undefined;
    this.hasInputBeyondUrl = route?.method === 'GET' && takesParts;
    this.readsRequest =
      definition.parameters.some(({ readsRequest }) => readsRequest) ||
      settings.nest.isScoped(target) ||
      settings.nest.cls !== undefined;
  }

  inputQuestion(fold: TaskFold): Question {
    return {
      kind: 'input',
      id: fold.question?.kind === 'input' ? fold.question.id : nextQuestionId(fold),
      prompt: [{ text: `The skill "${this.id}" needs valid input before it can go on.` }],
      schema: this.description.input?.schema,
    };
  }

  /** What a later run has to know of this request. */
  namesIn(admission: Admission): RequestNames | undefined {
    admission.claimRequest?.();
    return namesIn(admission, this.readsRequest);
  }

  async execute(run: Run, start: RunStart): Promise<Conclusion | undefined> {
    const { pipeline, input, definition } = this;
    const { fold } = run;
    const live = start.admission as Admission | undefined;
    live?.claimRequest?.();
    run.request = live?.request;
    // A call to one of the app's agents has the caller's address, which a closed socket knows only if it was read before.
    if (run.services.peers.ownAgents.size > 0)
      Reflect.get((run.request as IncomingMessage | undefined)?.socket ?? {}, 'remoteAddress');
    const given = start.input as CheckedInput | undefined;
    const json = given ? given.json : fold.data;
    const isLacking = input.lacksSecret(json);
    const { answers, guardsMasks } = start;
    if (isLacking || this.takesTask)
      run.secrets = new RunSecrets(run, { answers, guardsMasks }, input.schema);
    if (isLacking && run.kind !== 'dry-run') return run.secrets?.ask();
    const needsRequest = definition.route?.needsRequest;
    if (needsRequest && !live) {
      const content = `The skill "${this.id}" has ${needsRequest}, so it runs only for a caller's own request. Send it again.`;
      return { kind: 'ended', state: 'TASK_STATE_FAILED', content };
    }

    const admission =
      live ??
      (await this.withoutRequest(run).catch((error: unknown) =>
        run.isOpen ? Promise.reject(error) : undefined,
      ));
    if (!admission) return undefined;
    const visit = admission.onRoute?.visit;
    let invocation: Invocation | undefined;
    try {
      const data = isLacking
        ? { value: await run.secrets?.parseMasked(json ?? null, (some) => input.restore(run, some)) }
        : given && !input.generates
          ? given
          : await input.restore(run, json);
      if (
        'problems' in data &&
        fold.hasOperations &&
        !fold.journal.isCorrectable &&
        (run.kind === 'dry-run' || !run.mayDiffer)
      )
        run.stick(
          `The task's input breaks the skill's schema as it now is: ${problemsInWords(data.problems)}. Let the schema ` +
            'take it again, as by making a new field optional, and the task goes on by itself.',
        );
      if ('problems' in data) throw new InvalidInputException(data.problems);
      // The fields of a first message have just been noted from this very schema.
      if (!given || fold.turns > 1) keepFields(run, "The task's input", input.schema, fold.data, fold.fields);
      if (!run.isOpen) return undefined;
      if (live && definition.route && !isDeepStrictEqual(live.onRoute && [live.onRoute.input], [json]))
        throw new Error("The route's guards have not seen the task's input, so its handler is not called.");
      // A cache would take a GET for the same call as the last one, though its text or its files differ.
      if (this.hasInputBeyondUrl) rawOf(admission.request).method = 'POST';
      const result = new SkillResult(definition.output, this.description, run);
      const call = (invocation = new Invocation({
        run,
        admission,
        pipeline,
        definition,
        input,
        data:
          this.takesTask && !definition.route
            ? keepDefaults(run, 'input', input.schema, json, data.value)
            : data.value,
        json,
        isLive: live !== undefined,
        result,
        isAtomic: this.isAtomic,
      }));
      await asAdmitted(admission, () => call.perform());
      if (run.isOpen) visit?.leave();
      return {
        kind: 'completed',
        streamed: call.streamed,
        hidesDoubt: call.hidesDoubt,
        resultInStatus: this.agent.resultInStatus ?? false,
      };
    } catch (thrown) {
      visit?.cutOff();
      if (!run.isOpen || run.kind === 'dry-run') return undefined;
      restoreClass(
        thrown,
        admission.enhanced.filters.flatMap(({ exceptionMetatypes }) => exceptionMetatypes),
      );
      const mayHaveActed = invocation?.mayHaveActed(thrown);
      // The app's filters never see the library's own errors.
      const error = isLibraryError(thrown) ? thrown : await pipeline.filter(admission, thrown);
      visit?.leave(thrown instanceof InvalidInputException ? 400 : 422);
      const outcome = outcomeOfError(run, this, error, thrown, mayHaveActed);
      return (outcome.kind === 'ended' && fold.hasOperations && stopForLateEvents(fold)) || outcome;
    }
  }

  private async withoutRequest(run: Run): Promise<Admission> {
    const { agent, pipeline, definition } = this;
    const { caller, data } = run.fold;
    const { nest } = pipeline.settings;
    const at = { path: agent.path || '/', route: definition.route, isFastify: nest.routes.isFastify };
    let restored: object | undefined;
    try {
      restored = caller && (await pipeline.settings.restoreRequest(caller));
    } catch (error) {
      // An outage must not cost a task its answers. An exception that is meant may end one that has no work to undo.
      const isMeant =
        error instanceof TaskException || (error instanceof HttpException && error.getStatus() < 500);
      if (isMeant || !run.fold.hasOperations) throw error;
      run.stick(
        `A2aModule's restoreRequest threw ${JSON.stringify(String(error))}. The task goes on by itself once the cause is gone.`,
      );
    }
    const request = restoredRequest(run, at, restored as Record<string, unknown> | undefined);
    return pipeline.restore(
      { request, provided: forHandler(request, run) },
      caller,
      new LiveCall(agent.id, this.id, 'SendMessage', undefined, () => data),
    );
  }
}

/** A handler goes on from where its middleware and guards left off, though within the run's own span. */
function asAdmitted({ scope }: Admission, work: () => Promise<void>): Promise<void> {
  if (!scope) return work();
  const active = context.active();
  return scope.runInAsyncScope(() => context.with(active, work));
}

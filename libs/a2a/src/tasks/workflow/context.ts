import type { Content, ContentFields } from '../../content/content.js';
import { exactCopy } from '../../content/json-loss.js';
import { ownWords } from '../../content/own-words.js';
import { discardContent, fieldsOf, holdErrors } from '../../content/to-parts.js';
import { contractFor, isSchema, type Contract, type Schema } from '../../contracts/index.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { logError } from '../../platform/telemetry/log-error.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message, Task } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import { isRunOver, UsageError } from '../exceptions.js';
import { RESPONSE } from '../format/index.js';
import { conversationOf, referencedTasks } from '../reading/index.js';
import {
  TaskContext,
  type AskOptions,
  type AssignOptions,
  type Deadline,
  type Decision,
  type EmitOptions,
  type StepOptions,
} from '../task-context.js';
import { assignWith } from './assign.js';
import { fieldAmong } from './fields.js';
import { render, type Placement, type Rendered } from './output.js';
import { Watched } from './promises.js';
import { ask } from './question.js';
import type { Run } from './run.js';
import { Scope } from './scope.js';
import { runStep, type Work } from './step.js';
import type { IsAbandoned } from './unknown-commits.js';
import { deadlineIn, endOfSleep, wait } from './wait.js';

type AnyAskOptions = AskOptions & Partial<Deadline>;

const ASK_OPTIONS = {
  key: true,
  about: true,
  answeredBy: ['caller', 'person', 'app'],
  timeoutMs: true,
} as const;
const EMIT_OPTIONS = { id: true, name: true, schema: true, append: true, lastChunk: true } as const;

/** Holds what is emitted into `response` to the skill's `@Emits`, like a returned value. */
export interface ResponseRules {
  emitted(fields: ContentFields, contract: Contract | undefined): Rendered;
}

/** The scope that the calling code is in. */
export function scopeOf(task: TaskContext): Scope {
  if (task instanceof RunContext) return RunContext.scopeOf(task);
  throw new TypeError('Expected the TaskContext that @CurrentTask() gives to a skill.');
}

/** The `TaskContext` of one run. Its fields are private at run time too, so that logging it shows no internals. */
export class RunContext extends TaskContext {
  readonly id: string;
  readonly contextId: string;
  readonly caller: Caller | undefined;
  readonly metadata: JsonObject;
  readonly extensions: string[];
  readonly #run: Run;
  readonly #data: unknown;
  readonly #response: ResponseRules;
  readonly #scope: Scope;
  #message: Message | undefined;

  constructor(run: Run, data: unknown, response: ResponseRules) {
    super();
    const { id, contextId, caller, request } = run.fold;
    this.#run = run;
    this.#scope = new Scope(run, run.replays.forHandler());
    this.#data = data;
    this.#response = response;
    this.id = id;
    this.contextId = contextId;
    this.caller = caller;
    this.metadata = request.metadata ?? {};
    this.extensions = request.extensions ?? [];
  }

  static scopeOf(task: RunContext): Scope {
    return task.#scope.current;
  }

  static dataOf(task: TaskContext): unknown {
    return (task as RunContext).#data;
  }

  /** A copy, so that a handler which changes it does not change the task's history. */
  get message(): Message {
    return (this.#message ??= structuredClone(this.#run.fold.input));
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  progress(content: Content): Promise<void> {
    return handled(this.#publish(content, () => 'progress'));
  }

  emit(content: Content, options: EmitOptions = {}): Promise<void> {
    const { id, name, schema, append = false, lastChunk = options.append === undefined } = options;
    checkKnown(options, EMIT_OPTIONS, 'emit()');
    return handled(
      this.#publish(content, ({ keys: steps }) => ({ id, name, append, lastChunk, steps }), schema),
    );
  }

  ask<T>(question: Content, schema: Schema<T>, options?: AnyAskOptions): Promise<T>;
  ask(question: Content, options?: AnyAskOptions): Promise<string>;
  ask(content: Content, second?: Schema | AnyAskOptions, third?: AnyAskOptions): Promise<unknown> {
    const [schema, options = {}] = isSchema(second) ? [second, third] : [undefined, second ?? third];
    return this.#call('a question', async (scope, isAbandoned) => {
      checkKnown(options, ASK_OPTIONS, 'ask()');
      const contract = schema && contractFor(schema, { direction: 'input' });
      const answeredBy = options.answeredBy === 'caller' ? undefined : options.answeredBy;
      // Only a structured answer can say that a person gave it.
      const published = contract?.inputSchema ?? (answeredBy === 'person' ? { type: 'string' } : undefined);
      const about = this.#about(options, 'ask()');
      const { key, timeoutMs } = options;
      const reply = await ask(scope, {
        content,
        key,
        about,
        schema: published,
        contract,
        answeredBy,
        timeoutMs,
        isAbandoned,
      });
      return reply && (published ? reply.value : ownWords(reply.parts));
    });
  }

  assign<T>(
    content: Content,
    schema: Schema<T>,
    options: AssignOptions & Partial<Deadline>,
  ): Promise<Decision<T>> {
    return this.#call('a question', async (scope, isAbandoned) => {
      scope.assertCanWait('assign()');
      if (!isSchema(schema) || !options)
        throw new UsageError("assign() takes a question, the answer's schema, and { to }.");
      const assign = assignWith(options);
      const contract = contractFor(schema, { direction: 'input' });
      const about = this.#about(options, 'assign()');
      const { key, timeoutMs, notify } = options;
      const details = { key, about, timeoutMs, assign, notify, contract, isAbandoned };
      const reply = await ask(scope, {
        content,
        schema: contract.inputSchema,
        answeredBy: 'app',
        ...details,
      });
      const { by, at = NaN } = reply?.answerer ?? {};
      return (reply && { answer: reply.value, by: structuredClone(by), at: new Date(at) }) as Decision<T>;
    });
  }

  step<T>(name: string, work: Work<T>, options?: StepOptions<T>): Promise<T> {
    return this.#call(
      `the step ${JSON.stringify(name)}`,
      (scope, isAbandoned) => runStep(scope, name, work, options, undefined, isAbandoned),
      options?.commit,
    );
  }

  sleep(name: string, end: number | Date): Promise<void> {
    return this.#call('a sleep', (scope, isAbandoned) => {
      scope.assertCanWait('sleep()');
      return wait(scope, {
        kind: 'sleep',
        name,
        until: endOfSleep(scope.run, end),
        isAbandoned,
      }) as Promise<void>;
    });
  }

  waitFor<T = JsonValue>(name: string, second?: Schema<T> | Deadline, third?: Deadline): Promise<T> {
    const [schema, options] = isSchema(second)
      ? [second, third]
      : [undefined, (second as Deadline | undefined) ?? third];
    return this.#call('a waitFor', (scope, isAbandoned) => {
      checkKnown(options, { timeoutMs: true }, 'waitFor()');
      scope.assertCanWait('waitFor()');
      const contract = schema && contractFor(schema, { direction: 'input' });
      const until = deadlineIn(scope.run, options?.timeoutMs, 'waitFor()');
      return wait(scope, { kind: 'event', name, until, contract, isAbandoned }) as Promise<T>;
    });
  }

  async conversation(options: { limit?: number } = {}): Promise<Message[]> {
    checkKnown(options, { limit: true }, 'conversation()');
    const { services, fold, done } = this.#run;
    return structuredClone(
      await this.#current.replay.first(conversationOf(services.log, fold, options.limit ?? 100, done)),
    );
  }

  referencedTasks(): Promise<Task[]> {
    const { services, fold, done } = this.#run;
    return this.#current.replay.first(referencedTasks(services.log, fold.request.references ?? [], done));
  }

  /** The scope of a call that the handler is making. */
  get #current(): Scope {
    const scope = this.#scope.current;
    scope.replay.noteCall();
    return scope;
  }

  /** It is often the whole input. With a secret masked, a yes would hold for any other that the caller sent later. */
  #about({ about }: Pick<AskOptions, 'about'>, call: string): JsonValue | undefined {
    const json = exactCopy(about, `The about of ${call}`) as JsonValue | undefined;
    const secret = fieldAmong(this.#run.secrets?.names ?? [], json);
    if (secret === undefined) return json;
    throw new UsageError(
      `The about of ${call} is stored and shown, so it cannot have the secret ${JSON.stringify(secret)}. Name the other fields.`,
    );
  }

  /** An error that the handler has not looked at by the end of the run is logged, and does not bring the process down. */
  #call<T>(
    what: string,
    begin: (scope: Scope, isAbandoned: IsAbandoned) => Promise<T>,
    isCommit = false,
  ): Promise<T> {
    const run = this.#run;
    let begun: Promise<T>;
    try {
      begun = begin(
        this.#current,
        (orMayHave = false) => watched.isAbandoned || (orMayHave && watched.racers > 0),
      );
    } catch (error) {
      begun = Promise.reject(error);
    }
    // Only a recorded value comes like this.
    if (begun instanceof Watched) return begun;
    const watched: Watched<T> = Watched.of(begun);
    void watched.observe(undefined, async (error: unknown) => {
      await run.done;
      if (!watched.isSeen && !isRunOver(error) && run.kind !== 'dry-run')
        logError(
          error,
          `${what} of task ${run.fold.id}, which the skill "${run.fold.skill?.id}" did not await`,
        );
    });
    watched.onAwaited = run.waits.check;
    watched.notesRaces = isCommit;
    return watched;
  }

  async #publish(content: Content, placeIn: (scope: Scope) => Placement, schema?: Schema): Promise<void> {
    const [run, scope] = [this.#run, this.#current];
    const placement = placeIn(scope);
    holdErrors(content);
    const discard = (): void => discardContent(content);
    try {
      scope.assertOpen();
    } catch (error) {
      discard();
      throw error;
    }
    run.output.push({ render: () => this.#render(content, placement, schema), discard }, placement);
    // Chunks wait only when they are far ahead of the store, or each would cost a transaction.
    const wait = placement !== 'progress' && placement.append ? run.backPressure() : run.stored();
    await (wait && scope.replay.first(wait));
    if (run.isOver) throw run.overError();
  }

  #render(content: Content, placement: Placement, schema: Schema | undefined): Rendered {
    const fields = fieldsOf(content);
    const contract = schema && contractFor(schema, { direction: 'output' });
    const isResponse = placement !== 'progress' && placement.id === RESPONSE;
    // Text may stand in for a result that is still to come.
    return isResponse && (fields.data !== undefined || fields.files?.length)
      ? this.#response.emitted(fields, contract)
      : render(fields, this.#run.fileTarget, contract);
  }
}

/** Output need not be awaited, though a step's time limit can end under it. */
function handled(publishing: Promise<void>): Promise<void> {
  publishing.catch(() => undefined);
  return publishing;
}

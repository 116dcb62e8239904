import type { Content, ContentFields } from '../../content/content.js';
import { textOf } from '../../content/parts.js';
import { discardContent, fieldsOf } from '../../content/to-parts.js';
import { contractFor, isSchema, type Contract, type Schema } from '../../contracts/index.js';
import { checkKnown } from '../../settings/known-options.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message, Task } from '../../wire/types.js';
import type { Caller } from '../caller.js';
import { RESPONSE } from '../format/index.js';
import { conversationOf, referencedTasks } from '../reading/index.js';
import {
  render,
  RUN_INTERNALS,
  type Placement,
  type Rendered,
  type Run,
  type RunInternals,
} from '../workflow/index.js';
import {
  TaskContext,
  type AskOptions,
  type Deadline,
  type EmitOptions,
  type StepOptions,
  type StepRun,
} from '../task-context.js';
import { askOrRecall } from './asking.js';
import { bridgeTo } from './bridge.js';
import { Scope } from './scope.js';
import { runStep } from './steps.js';
import { handled, loggedUnlessAwaited } from './unawaited.js';
import { sleep, waitFor } from './waiting.js';

type AnyAskOptions = AskOptions & Partial<Deadline>;

/** Holds what is emitted into `response` to the skill's `@Emits`, like a returned value. */
export interface ResponseRules {
  emitted(fields: ContentFields, contract: Contract | undefined): Rendered;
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
    this.#scope = new Scope(run);
    this.#data = data;
    this.#response = response;
    this.id = id;
    this.contextId = contextId;
    this.caller = caller;
    this.metadata = request.metadata ?? {};
    this.extensions = request.extensions ?? [];
  }

  /** A copy, so that a handler which changes it does not change the task's history. */
  get message(): Message {
    return (this.#message ??= structuredClone(this.#run.fold.input));
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  progress(content: Content): Promise<void> {
    return handled(this.#publish(content, 'progress'));
  }

  emit(content: Content, options: EmitOptions = {}): Promise<void> {
    const { id, name, schema, append = false, lastChunk = options.append === undefined } = options;
    return handled(
      this.#publish(content, { id, name, append, lastChunk, steps: this.#scope.current.keys }, schema),
    );
  }

  ask<T>(question: Content, schema: Schema<T>, options?: AnyAskOptions): Promise<T>;
  ask(question: Content, options?: AnyAskOptions): Promise<string>;
  ask(question: Content, second?: Schema | AnyAskOptions, third?: AnyAskOptions): Promise<unknown> {
    const asking = isSchema(second)
      ? this.#ask(question, second, third)
      : this.#ask(question, undefined, second ?? third);
    return loggedUnlessAwaited(this.#run, 'a question', asking);
  }

  step<T>(name: string, work: (step: StepRun) => T | Promise<T>, options?: StepOptions<T>): Promise<T> {
    const stepping = runStep(this.#scope.current, name, work, options);
    return loggedUnlessAwaited(this.#run, `the step ${JSON.stringify(name)}`, stepping);
  }

  sleep(name: string, until: number | Date): Promise<void> {
    return loggedUnlessAwaited(this.#run, 'a sleep', sleep(this.#scope.current, name, until));
  }

  waitFor<T = JsonValue>(name: string, second?: Schema<T> | Deadline, third?: Deadline): Promise<T> {
    const waiting = isSchema(second)
      ? this.#waitFor(name, second, third)
      : this.#waitFor(name, undefined, (second as Deadline | undefined) ?? third);
    return loggedUnlessAwaited(this.#run, 'a waitFor', waiting as Promise<T>);
  }

  async conversation({ limit = 100 }: { limit?: number } = {}): Promise<Message[]> {
    const { services, fold } = this.#run;
    return structuredClone(
      await this.#scope.current.order.first(conversationOf(services.log, fold, limit, this.#run.done)),
    );
  }

  referencedTasks(): Promise<Task[]> {
    const { services, fold, done } = this.#run;
    return this.#scope.current.order.first(
      referencedTasks(services.log, fold.request.references ?? [], done),
    );
  }

  get [RUN_INTERNALS](): RunInternals {
    return bridgeTo(this.#scope, this.#data);
  }

  async #waitFor(name: string, schema: Schema | undefined, options: Deadline | undefined): Promise<unknown> {
    checkKnown(options, { timeoutMs: true }, 'waitFor()');
    return waitFor(
      this.#scope.current,
      name,
      schema && contractFor(schema, { direction: 'input' }),
      options?.timeoutMs,
    );
  }

  async #publish(content: Content, placement: Placement, schema?: Schema): Promise<void> {
    const run = this.#run;
    const scope = this.#scope.current;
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
    await (wait && scope.order.first(wait));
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

  async #ask(content: Content, schema: Schema | undefined, options: AnyAskOptions = {}): Promise<unknown> {
    const contract = schema && contractFor(schema, { direction: 'input' });
    if (![undefined, 'caller', 'person', 'app'].includes(options.answeredBy)) {
      throw new TypeError("ask() takes answeredBy: 'caller', 'person' or 'app'.");
    }
    const answeredBy = options.answeredBy === 'caller' ? undefined : options.answeredBy;
    // Only a structured answer can say that a person gave it.
    const published = contract?.inputSchema ?? (answeredBy === 'person' ? { type: 'string' } : undefined);
    checkKnown(options, { key: true, answeredBy: true, timeoutMs: true }, 'ask()');
    const { key, timeoutMs } = options;
    const ask = { content, key, schema: published, contract, answeredBy, timeoutMs };
    const reply = await askOrRecall(this.#scope.current, ask);
    return reply && (published ? reply.value : textOf(reply.parts));
  }
}

import type { Content, ContentFields } from '../../content/content.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import { kindOf, textOf } from '../../content/parts.js';
import { incomingFile } from '../../content/read-file.js';
import { discardContent, fieldsOf } from '../../content/to-parts.js';
import { contractFor, isSchema, type Contract, type Schema } from '../../contracts/index.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Message, Part, Task } from '../../wire/types.js';
import { reachesContext, type Caller } from '../caller.js';
import { conversationOf } from '../reading/index.js';
import { digest, RESPONSE } from '../format/index.js';
import { render, type Rendered } from './render.js';
import { RUN_INTERNALS, type RunInternals } from './internals.js';
import type { Placement } from './output.js';
import { askOrRecall, type Ask } from './asking.js';
import { assertOpen, enclosingSteps, Repeats, runStep } from './steps.js';
import type { Run } from './run.js';
import { TaskContext, type AskOptions, type EmitOptions } from '../task-context.js';

/** The files among these parts, read through the outbound guard for as long as the run lasts. */
export function filesOf(run: Run, parts: readonly Part[]): IncomingFile[] {
  const { outbound, limits } = run.services;
  const access = { outbound, maxBytes: limits.fileBytes, signal: (): AbortSignal => run.signal };
  return parts.filter((part) => kindOf(part) === 'file').map((part) => incomingFile(part, access));
}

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
  readonly #steps = new Repeats();
  readonly #questions = new Repeats();
  #message: Message | undefined;

  constructor(run: Run, data: unknown, response: ResponseRules) {
    super();
    const { id, contextId, caller, request } = run.fold;
    this.#run = run;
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
      this.#publish(content, { id, name, append, lastChunk, steps: enclosingSteps(this.#run) }, schema),
    );
  }

  ask<T>(question: Content, schema: Schema<T>, options?: AskOptions): Promise<T>;
  ask(question: Content, options?: AskOptions): Promise<string>;
  ask(question: Content, second?: Schema | AskOptions, third?: AskOptions): Promise<unknown> {
    const asking = isSchema(second)
      ? this.#ask(question, second, third)
      : this.#ask(question, undefined, second ?? third);
    return handled(asking);
  }

  step<T>(name: string, work: (step: { idempotencyKey: string }) => T | Promise<T>): Promise<T> {
    return handled(runStep(this.#run, this.#steps, name, work));
  }

  async conversation({ limit = 100 }: { limit?: number } = {}): Promise<Message[]> {
    return structuredClone(await conversationOf(this.#run.services.log, this.#run.fold, limit));
  }

  async referencedTasks(): Promise<Task[]> {
    const { fold, services } = this.#run;
    const tasks: Task[] = [];
    for (const id of fold.request.references ?? []) {
      const referenced = await services.log.latest(id);
      if (referenced) tasks.push(referenced.toTask());
    }
    return tasks;
  }

  get [RUN_INTERNALS](): RunInternals {
    const run = this.#run;
    const { id, agentId, contextId, caller, input } = run.fold;
    return {
      threadId: digest([agentId, caller?.id ?? null, reachesContext(caller, contextId) ? contextId : id]),
      data: this.#data,
      files: () => filesOf(run, input.parts),
      trackChild: (child, open) => {
        run.add({ type: 'child', child, open });
        return handled(run.stored());
      },
      relay: async (key, content, form) => {
        const answeredBy = form?.fromPerson ? 'person' : undefined;
        const ask: Ask = {
          key,
          content,
          schema: form?.schema,
          answeredBy,
          askedBy: form?.askedBy,
          open: true,
        };
        const { parts, value } = await askOrRecall(run, this.#questions, ask);
        return { parts, data: value as JsonValue | undefined };
      },
    };
  }

  async #publish(content: Content, placement: Placement, schema?: Schema): Promise<void> {
    const run = this.#run;
    const discard = (): void => discardContent(content);
    try {
      assertOpen(run);
    } catch (error) {
      discard();
      throw error;
    }
    run.output.push({ render: () => this.#render(content, placement, schema), discard }, placement);
    // Chunks wait only when they are far ahead of the store, or each would cost a transaction.
    await (placement !== 'progress' && placement.append ? run.backPressure() : run.stored());
    if (run.phase === 'over') throw run.over();
  }

  #render(content: Content, placement: Placement, schema: Schema | undefined): Rendered {
    const fields = fieldsOf(content);
    const contract = schema && contractFor(schema);
    const isResponse = placement !== 'progress' && placement.id === RESPONSE;
    // Text may stand in for a result that is still to come.
    return isResponse && (fields.data !== undefined || fields.files?.length)
      ? this.#response.emitted(fields, contract)
      : render(fields, this.#run.fileTarget, contract);
  }

  async #ask(content: Content, schema: Schema | undefined, options: AskOptions = {}): Promise<unknown> {
    const contract = schema && contractFor(schema);
    if (![undefined, 'caller', 'person', 'app'].includes(options.answeredBy)) {
      throw new TypeError("ask() takes answeredBy: 'caller', 'person' or 'app'.");
    }
    const answeredBy = options.answeredBy === 'caller' ? undefined : options.answeredBy;
    // Only a structured answer can say that a person gave it.
    const published = contract?.inputSchema ?? (answeredBy === 'person' ? { type: 'string' } : undefined);
    const ask: Ask = { content, key: options.key, schema: published, contract, answeredBy };
    const { parts, value } = await askOrRecall(this.#run, this.#questions, ask);
    return published ? value : textOf(parts);
  }
}

/** A run can end under any call, and a handler that did not await one must not bring the process down. */
function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

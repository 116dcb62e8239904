import { HttpException, ValidationPipe, type ArgumentMetadata, type NestInterceptor } from '@nestjs/common';
import { EMPTY, isObservable, tap, type Observable } from 'rxjs';
import { textOf } from '../../content/parts.js';
import { jsonCopy } from '../../content/to-parts.js';
import { InvalidInputException } from '../../tasks/exceptions.js';
import { filesOf, RunContext } from '../../tasks/handler/index.js';
import type { Placement, Run } from '../../tasks/run/index.js';
import { RESPONSE } from '../../tasks/format/index.js';
import type { Parameter } from '../declaration/index.js';
import type { SkillInput } from './input.js';
import { messagesOf, type Admission, type PipelineSettings } from '../pipeline/index.js';
import type { SkillResult } from './result.js';
import { SerializerWatch, StandInReply } from '../nest/index.js';
import { asStream, isEndOfRun } from './values.js';

const CHUNK: Placement = { id: RESPONSE, append: true, lastChunk: false };
const WHOLE: Placement = { id: RESPONSE, append: false, lastChunk: true };

export interface InvocationSetup {
  run: Run;
  admission: Admission;
  settings: PipelineSettings;
  parameters: Parameter[];
  input: SkillInput;
  data: unknown;
  result: SkillResult;
}

/**
 * One call of a handler through the app's interceptors and pipes. It is the outermost interceptor: what
 * comes out of the app's becomes the `response` artifact.
 */
export class Invocation {
  streamed = false;
  /** The handler's latest value, before any interceptor. */
  private own: unknown;
  private context: RunContext | undefined;
  private readonly serializer = new SerializerWatch();
  private readonly args: unknown[];
  private readonly interceptors: NestInterceptor[];

  constructor(private readonly setup: InvocationSetup) {
    const { request, reply, call, enhanced } = setup.admission;
    const { skipInterceptors } = setup.settings;
    const { global, own } = enhanced.interceptors;
    this.args = [request, new StandInReply(reply), call];
    this.interceptors = this.serializer.around([
      ...global.filter((one) => !skipInterceptors.some((type) => one instanceof type)),
      ...own,
    ]);
  }

  /** Resolves when the handler has given all it has, or the run has ended. */
  async perform(): Promise<void> {
    const { settings, admission } = this.setup;
    const outcome = await settings.nest.intercept(this.interceptors, admission.enhanced, this.args, () =>
      this.call(),
    );
    const last = isObservable(outcome) ? await this.drain(outcome) : outcome;
    if (!this.streamed) this.publish(last, WHOLE);
  }

  /** Publishes a stream's values as they come. Of any other Observable, as on a route, only the last counts. */
  private drain(values: Observable<unknown>): Promise<unknown> {
    const { run } = this.setup;
    let stopListening: () => void;
    return new Promise((resolve, reject) => {
      let last: unknown;
      const subscription = values.subscribe({
        next: (value) => (this.streamed ? this.publish(value, CHUNK) : void (last = value)),
        error: reject,
        complete: () => resolve(last),
      });
      // A question is left a turn to travel up through the interceptors, which then see the stream complete.
      const letGo = (): void => {
        setImmediate(() => {
          subscription.unsubscribe();
          resolve(undefined);
        });
      };
      stopListening = run.on('close', letGo);
    }).finally(() => stopListening());
  }

  private publish(value: unknown, placement: Placement): void {
    const { run, result } = this.setup;
    if (value === undefined) return;
    const draft = result.draft(value, !Object.is(value, this.own), this.serializer.of(value));
    if (run.isOpen) run.output.push(draft, placement);
    else draft.discard?.();
  }

  private async call(): Promise<unknown> {
    const { run, admission, parameters } = this.setup;
    const { instance, handler } = admission.enhanced;
    // An interceptor that retries starts the handler from the top, where it has to meet its finished steps again.
    this.context = undefined;
    try {
      const args: unknown[] = [];
      for (const [position, parameter] of parameters.entries()) {
        const value = this.piped(parameter, position, this.argument(parameter));
        args[parameter.index] = value instanceof Promise ? await value : value;
      }
      const result = await handler.apply(instance, args);
      const stream = asStream(result, run);
      if (!stream) return (this.own = result);
      this.streamed = true;
      return stream.pipe(tap((value) => (this.own = value)));
    } catch (error) {
      if (!isEndOfRun(error, run)) throw error;
      // A question looks like a handler that returned nothing, since `lastValueFrom` takes no value for an error.
      return run.isWaiting ? undefined : EMPTY;
    }
  }

  private argument({ source }: Parameter): unknown {
    const { run, data, input, result, settings, admission } = this.setup;
    if (source === 'data') return data;
    if (source === 'text') return textOf(run.fold.input.parts);
    if (source === 'files') return filesOf(run, input.files(run.fold.input.parts));
    if (source === 'task') return (this.context ??= new RunContext(run, data, result));
    return source(settings.nest.executionContext(admission.enhanced, this.args));
  }

  private piped(parameter: Parameter, position: number, value: unknown): unknown {
    const { pipes, parameterPipes } = this.setup.admission.enhanced;
    if (!parameter.metadata) return value;
    const isData = parameter.source === 'data';
    // The contract has done what a global ValidationPipe is there for.
    const global = isData ? pipes.global.filter((pipe) => !(pipe instanceof ValidationPipe)) : pipes.global;
    const chain = [...global, ...pipes.own, ...(parameterPipes[position] ?? [])];
    if (chain.length === 0) return value;

    const metadata = parameter.metadata as ArgumentMetadata;
    const apply = async (): Promise<unknown> => {
      let current = await value;
      for (const pipe of chain) {
        // One bound to the skill may have rules of its own. It judges the JSON, so that no transform applies twice.
        if (!isData || !(pipe instanceof ValidationPipe)) current = await pipe.transform(current, metadata);
        else if (current !== undefined) await pipe.transform(jsonCopy(this.setup.run.fold.data), metadata);
      }
      return current;
    };
    return apply().catch((error: unknown) => {
      const isRefusal =
        typeof parameter.source === 'string' && error instanceof HttpException && error.getStatus() < 500;
      throw isRefusal && !(error instanceof InvalidInputException)
        ? new InvalidInputException(messagesOf(error).map((message) => ({ pointer: '', message })))
        : error;
    });
  }
}

import { StreamableFile, type NestInterceptor } from '@nestjs/common';
import { EMPTY, EmptyError, isObservable, Observable, tap } from 'rxjs';
import { discardContent, holdErrors } from '../../content/to-parts.js';
import { RESPONSE } from '../../tasks/format/index.js';
import { DOUBT_WORDS } from '../../tasks/state/index.js';
import { assertMayEnd, leavesDoubt, Requests, type Placement } from '../../tasks/workflow/index.js';
import { giveSseSignal, SerializerWatch, serializesWith, StandInReply } from '../nest/index.js';
import { InputOnBody } from '../pipeline/index.js';
import { argumentsFor, handlersContext, type CallSetup } from './arguments.js';
import { trapContext } from './restored-request.js';
import { isByteStream, RouteResponse } from './route-response.js';
import { asByteStream, asStream, filesOfValue, isEndOfRun } from './values.js';

const CHUNK: Placement = { id: RESPONSE, append: true, lastChunk: false };
const WHOLE: Placement = { id: RESPONSE, append: false, lastChunk: true };

/**
 * One call of a handler through the app's interceptors and pipes. It is the outermost interceptor: what
 * comes out of the app's becomes the `response` artifact.
 */
export class Invocation {
  streamed = false;
  /** A route has answered though its request broke down, as one does that gives its errors as results. */
  hidesDoubt = false;
  private isWorking = false;
  private readonly requests = new Requests();
  /** The handler's latest value, before any interceptor. */
  private own: unknown;
  private readonly response: RouteResponse | undefined;
  private readonly reply: StandInReply;
  private readonly serializer = new SerializerWatch();
  private readonly args: unknown[];
  private readonly interceptors: NestInterceptor[];
  private readonly body: InputOnBody | undefined;

  constructor(private readonly setup: CallSetup) {
    const { request, reply, call, enhanced, onRoute } = setup.admission;
    const { skipInterceptors, nest } = setup.pipeline.settings;
    const { id, route, output } = setup.definition;
    const { schema } = setup.input;
    const { global, own } = enhanced.interceptors;
    this.reply = onRoute ? (reply as StandInReply) : new StandInReply(reply);
    if (route)
      this.response = new RouteResponse(route, this.reply, onRoute?.visit, (file) =>
        this.publishResult(file),
      );
    else if (schema) this.body = new InputOnBody(request, schema, { skillId: id, data: setup.json });
    if (route?.isEventStream) giveSseSignal(request, setup.run.signal);
    this.args = [request, this.reply, call];
    const all = [...global.filter((one) => !skipInterceptors.some((type) => one instanceof type)), ...own];
    // The contract runs the same schema, whose conversions must not apply twice.
    const context = () => nest.executionContext(enhanced, this.args);
    this.interceptors = this.serializer.around(
      all
        .filter((one) => !serializesWith(one, output.schema, context))
        .map((one) => this.inHandlersView(one)),
    );
  }

  /** Resolves when the handler has given all it has, or the run has ended. */
  perform(): Promise<void> {
    const { parameters } = this.setup.definition;
    const isSeen = this.interceptors.length > 0 || parameters.some(({ readsRequest }) => readsRequest);
    return this.body && isSeen ? this.body.during(() => this.intercept()) : this.intercept();
  }

  private async intercept(): Promise<void> {
    const { pipeline, admission, definition, run } = this.setup;
    const { response } = this;
    const outcome = await pipeline.settings.nest.intercept(
      this.interceptors,
      admission.enhanced,
      this.args,
      () => this.call(),
    );
    const last = isObservable(outcome) ? await this.drain(outcome) : outcome;
    await assertMayEnd(run);
    if (this.streamed) response?.assertSuccess();
    const isSent = response && run.isOpen && !this.streamed;
    const keepsValue = definition.output.kinds.data !== undefined;
    this.publishResult(isSent ? await response.resultOf(last, this.own, keepsValue) : last);
    if (!this.hidesDoubt || !run.isOpen) return;
    // It follows the result in its artifact, since many callers read nothing else of a task that has completed.
    run.output.push({ render: () => [{ text: DOUBT_WORDS.hidden, metadata: { mayBeDone: true } }] }, CHUNK);
    this.streamed = true;
  }

  private publishResult(value: unknown): void {
    this.hidesDoubt = this.requests.endsInDoubt;
    this.publish(value, this.hidesDoubt ? CHUNK : WHOLE);
  }

  /** With no step to tell how far the handler got: whether it may have had its effect, though the call has thrown. */
  mayHaveActed(thrown: unknown): boolean {
    const { run, definition, isAtomic } = this.setup;
    if (run.fold.hasWork || definition.route?.method === 'GET') return false;
    // An interceptor's time-out does not stop the handler.
    return this.isWorking || (isAtomic && leavesDoubt(thrown)) || this.requests.leaveDoubt(thrown, true);
  }

  /** What nestjs-cls reads from the request, such as a tenant, the handler reads from it. */
  private inHandlersView(interceptor: NestInterceptor): NestInterceptor {
    if (interceptor.constructor?.name !== 'ClsInterceptor') return interceptor;
    return { intercept: (_, next) => interceptor.intercept(handlersContext(this.setup, this.args), next) };
  }

  /** Publishes a stream's values as they come. Of any other Observable, as on a route, only the last counts. */
  private drain(values: Observable<unknown>): Promise<unknown> {
    const { run, definition, admission } = this.setup;
    // Nest answers with an error where a route's Observable gives no value.
    const needsValue = (): boolean =>
      definition.route !== undefined && run.isOpen && !this.streamed && !admission.onRoute?.visit.isAnswered;
    let stopListening: () => void;
    return new Promise((resolve, reject) => {
      let last: { value: unknown } | undefined;
      const subscription = values.subscribe({
        next: (value) => (this.streamed ? this.publishChunk(value) : void (last = { value })),
        error: reject,
        complete: () => (!last && needsValue() ? reject(new EmptyError()) : resolve(last?.value)),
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

  /** What a subscriber throws, RxJS throws again where nothing can catch it. */
  private publishChunk(value: unknown): void {
    try {
      this.publish(value, CHUNK);
    } catch (error) {
      this.setup.run.fail(error);
    }
  }

  private publish(value: unknown, placement: Placement): void {
    const { run, result } = this.setup;
    if (value === undefined) return;
    const draft = result.draft(value, !Object.is(value, this.own), this.serializer.of(value));
    if (run.isOpen) run.output.push(draft, placement);
    else draft.discard?.();
  }

  /** Notes the handler's value. Its files may fail while an interceptor has them, and are left open if that throws. */
  private hold(value: unknown): unknown {
    const files = filesOfValue(value);
    if (files) holdErrors(files);
    if (files && !this.streamed) void this.setup.run.done.then(() => discardContent(files));
    return (this.own = value);
  }

  /** An Observable, such as `HttpService` gives, makes its requests only once it is subscribed to. */
  private watched(values: Observable<unknown>): Observable<unknown> {
    if (!this.setup.isAtomic) return values;
    return new Observable((subscriber) => this.requests.watch(() => values.subscribe(subscriber)));
  }

  private async call(): Promise<unknown> {
    const { run, admission, definition, pipeline, isLive } = this.setup;
    const { instance, handler } = admission.enhanced;
    const { route } = definition;
    try {
      this.body?.assertAgrees();
      // This is after the interceptors, and in the handler's async context.
      if (!isLive) trapContext(pipeline.settings.nest.cls, run);
      const args = await argumentsFor(this.setup, this.args);
      run.replays.enterHandler();
      const work = (): unknown => handler.apply(instance, args);
      this.isWorking = true;
      // Before Node 24, watching slows every promise down. Any other handler is judged by the requests of the whole process.
      const given = await (this.setup.isAtomic ? this.requests.watch(work) : work());
      run.noteStraggler();
      // A handler that has answered through the response often returns that.
      const result = given === this.reply ? undefined : given;
      // Of an Observable a route sends only the last value, unless it sends events.
      const isOneValue = route && ((isObservable(result) && !route.isEventStream) || isByteStream(result));
      const bytes = asByteStream(result);
      if (bytes) return this.hold(route ? bytes : new StreamableFile(bytes));
      const stream = isOneValue ? undefined : asStream(result, run);
      if (!stream) return this.hold(isObservable(result) ? this.watched(result) : result);
      this.streamed = true;
      run.mayResubscribe = isObservable(result);
      return stream.pipe(tap((value) => this.hold(value)));
    } catch (error) {
      if (!isEndOfRun(error, run)) throw error;
      // A question looks like a handler that returned nothing, since `lastValueFrom` takes no value for an error.
      return run.isWaiting ? undefined : EMPTY;
    } finally {
      this.isWorking = false;
    }
  }
}
